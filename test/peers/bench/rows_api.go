package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/asynchttp/asynchttp"
)

// The clients of an API. Each is told its base URL, its headers and its token
// once, is given a path for each call, and decodes the answer into a profile.
var (
	asyncAPI = client{name: "Do", ours: true, inChild: driven(byAPICalls)}
	restyAPI = client{name: "resty", inChild: netClient(viaResty).inChild}
)

const apiToken = "0123456789abcdef"

func apiRows() []row {
	return []row{{
		name: "api", title: "a JSON call with a base URL, default headers and a token, 64 in flight; resty is on net/http",
		cells:   cells(small(workload{}), asyncAPI, restyAPI),
		targets: []target{atMost(asyncAPI, cpu, 1.0/2, restyAPI)},
	}}
}

// profile is smallBody, decoded.
type profile struct {
	ID     int      `json:"id"`
	Name   string   `json:"name"`
	Tags   []string `json:"tags"`
	Active bool     `json:"active"`
	Score  float64  `json:"score"`
	Owner  string   `json:"owner"`
}

func (p *profile) reply(status int, body []byte) reply {
	if p.Owner != "benchmark" {
		return reply{err: errors.New("the answer was not decoded")}
	}
	return reply{status: status, length: int64(len(body))}
}

func byAPICalls(j *job) (driver, error) {
	base, cfg := "http://"+j.addr(), asyncConfig(j)
	cfg.BaseURL, cfg.Origins = base, map[string]asynchttp.Origin{base: {
		Header: asynchttp.NewHeader("Accept", "application/json", "X-Tenant", "benchmark"),
		Token:  func(context.Context) (string, time.Time, error) { return apiToken, time.Now().Add(time.Hour), nil },
	}}
	client, err := asynchttp.New(cfg)
	return callers(func() func(*call) reply {
		return func(c *call) reply {
			var p profile
			resp, err := client.Do(context.Background(), &asynchttp.Request{URL: strings.TrimPrefix(c.url, base)})
			if err == nil {
				err = resp.JSON(&p)
			}
			if err != nil {
				return reply{err: err}
			}
			return p.reply(resp.StatusCode, resp.Body)
		}
	}), err
}

func viaResty(transport http.RoundTripper, j *job) driver {
	base := "http://" + j.addr()
	// With its own http.Client resty has no cookie jar, and without TLS it would log a warning for each call.
	client := resty.NewWithClient(&http.Client{Transport: transport}).SetDisableWarn(true).
		SetBaseURL(base).SetHeader("Accept", "application/json").SetHeader("X-Tenant", "benchmark").SetAuthToken(apiToken)
	return callers(func() func(*call) reply {
		return func(c *call) reply {
			var p profile
			resp, err := client.R().SetResult(&p).Get(strings.TrimPrefix(c.url, base))
			if err != nil {
				return reply{err: err}
			}
			return p.reply(resp.StatusCode(), resp.Body())
		}
	})
}
