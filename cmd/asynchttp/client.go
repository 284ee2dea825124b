package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// clientFlags are the flags that say how to reach the server.
type clientFlags struct {
	workers, pipeline            int
	timeout                      time.Duration
	http2, noKeepAlive, insecure bool
	follow, noResume             bool
	caCert, cert, key            string
	proxy                        string
	connectTo                    []detour
}

func (f *clientFlags) register(flags *pflag.FlagSet) {
	flags.VarP(one(&f.workers, "N", parseCount[int]), "threads", "t", "most I/O workers to run (default: one for each CPU)")
	flags.Var(one(&f.timeout, "TIME", parsePositiveDuration), "timeout", "limit for each request (default 30s)")
	flags.BoolVar(&f.http2, "http2", false, "speak HTTP/2, in clear too (default: HTTP/1.1)")
	flags.Var(one(&f.pipeline, "N", parseCount[int]), "pipeline", "most requests in flight on one HTTP/1.1 connection")
	flags.BoolVar(&f.noKeepAlive, "disable-keepalive", false, "open a new connection for each request")
	flags.BoolVar(&f.noResume, "no-resume", false, "make a full TLS handshake for each connection")
	flags.BoolVarP(&f.follow, "follow", "L", false, "follow redirects for a URL or a list")
	flags.BoolVarP(&f.insecure, "insecure", "k", false, "accept any certificate")
	flags.Var(one(&f.caCert, "FILE", parsePath), "cacert", "trust only these PEM certificates")
	flags.Var(one(&f.cert, "FILE", parsePath), "cert", "client certificate, in PEM")
	flags.Var(one(&f.key, "FILE", parsePath), "key", "its private key (default: in the --cert file)")
	flags.Var(many(&f.connectTo, "RULE", parseDetour), "connect-to", "HOST:PORT:TO-HOST:TO-PORT, as in curl; repeatable")
	flags.StringVar(&f.proxy, "proxy", "", "http, https or socks5 `URL` (default: HTTP(S)_PROXY)")
}

// maxPipeline is the most that the client accepts.
const maxPipeline = 4096

func (f *clientFlags) config(files *input.Files) (asynchttp.Config, error) {
	config := asynchttp.Config{
		Workers:  f.workers,
		Timeouts: asynchttp.Timeouts{Total: f.timeout},
		Protocol: asynchttp.HTTP1,
		BodyMode: asynchttp.Discard,
	}
	if f.http2 {
		config.Protocol = asynchttp.HTTP2
	}
	switch {
	case f.pipeline > maxPipeline:
		return config, errors.New("--pipeline is above 4,096")
	case f.pipeline > 1 && (f.http2 || f.noKeepAlive):
		return config, errors.New("--pipeline is for HTTP/1.1 connections that are kept, so it excludes --http2 and --disable-keepalive")
	case f.pipeline > 1:
		config.Origins = map[string]asynchttp.Origin{"*": {Pipeline: f.pipeline}}
	}
	if f.follow {
		config.MaxRedirects = 20
	}
	if f.noKeepAlive {
		config.Pool.MaxUses = 1
	}
	if len(f.connectTo) > 0 {
		config.ConnectTo = func(addr string) string { return reroute(f.connectTo, addr) }
	}
	if f.proxy != "" {
		proxy, err := parseProxy(f.proxy)
		if err != nil {
			return config, err
		}
		config.Proxy = func(*url.URL) (*url.URL, error) { return proxy, nil }
	}
	var err error
	config.TLS, err = f.tlsConfig(files)
	return config, err
}

func parseProxy(text string) (*url.URL, error) {
	if !input.HasScheme(text) {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return nil, errors.New("--proxy needs an http, https or socks5 URL, such as http://localhost:3128")
	}
	return proxy, nil
}

func (f *clientFlags) tlsConfig(files *input.Files) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.insecure, SessionTicketsDisabled: f.noResume}
	if f.caCert != "" {
		authorities, err := files.Bytes(f.caCert)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		found := config.RootCAs.AppendCertsFromPEM(authorities)
		if !found {
			return nil, fmt.Errorf("--cacert: %s holds no PEM certificate", f.caCert)
		}
	}
	if f.cert == "" {
		if f.key != "" {
			return nil, errors.New("--key needs --cert")
		}
		return config, nil
	}
	cert, certErr := files.Bytes(f.cert)
	key, keyErr := files.Bytes(cmp.Or(f.key, f.cert))
	pair, pairErr := tls.X509KeyPair(cert, key)
	if err := cmp.Or(certErr, keyErr, pairErr); err != nil {
		return nil, fmt.Errorf("--cert and --key: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// detour is a --connect-to rule. An empty host or port matches any, and an empty
// replacement keeps the original.
type detour struct{ host, port, toHost, toPort string }

var detourSyntax = regexp.MustCompile(`^(\[[^\]]+\]|[^:/\[\s]*):(\d*):(\[[^\]]+\]|[^:/\[\s]*):(\d*)$`)

func parseDetour(text string) (detour, error) {
	badPort := func(port string) bool {
		n, err := strconv.ParseUint(port, 10, 16)
		return port != "" && (err != nil || n == 0)
	}
	match := detourSyntax.FindStringSubmatch(text)
	if match == nil || badPort(match[2]) || badPort(match[4]) {
		return detour{}, errors.New("needs HOST:PORT:TO-HOST:TO-PORT, such as example.com:443:127.0.0.1:8443")
	}
	return detour{strings.Trim(match[1], "[]"), match[2], strings.Trim(match[3], "[]"), match[4]}, nil
}

// reroute applies the first rule that matches addr.
func reroute(rules []detour, addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	for _, rule := range rules {
		if strings.EqualFold(cmp.Or(rule.host, host), host) && cmp.Or(rule.port, port) == port {
			return net.JoinHostPort(cmp.Or(rule.toHost, host), cmp.Or(rule.toPort, port))
		}
	}
	return addr
}
