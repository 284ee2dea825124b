package asynchttp

import (
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// proxyFromEnvironment returns the Proxy function that the variables describe, or
// nil if they name none.
//
// Package httpproxy takes a value that it cannot parse for no proxy, and would go
// direct. So it gets a stand-in, and a request that meets that fails.
func proxyFromEnvironment() func(*url.URL) (*url.URL, error) {
	env := httpproxy.FromEnvironment()
	if env.HTTPProxy == "" && env.HTTPSProxy == "" {
		return nil
	}
	const standIn = "malformed.invalid"
	for _, value := range []*string{&env.HTTPProxy, &env.HTTPSProxy} {
		if *value != "" && !isProxyURL(*value) {
			*value = "http://" + standIn
		}
	}
	choose := env.ProxyFunc()
	return func(u *url.URL) (*url.URL, error) {
		proxy, err := choose(u)
		if proxy != nil && proxy.Host == standIn {
			name := strings.ToUpper(u.Scheme) + "_PROXY"
			return nil, fmt.Errorf("%s (or %s) is not a proxy's URL; a password's special characters need percent-encoding", name, strings.ToLower(name))
		}
		return proxy, err
	}
}

// isProxyURL also refuses a value whose password has spilled past the host, as
// an unescaped "/" or "#" makes it.
func isProxyURL(value string) bool {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	return err == nil && u.Hostname() != "" && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}
