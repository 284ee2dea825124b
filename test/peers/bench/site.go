package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/asynchttp/asynchttp/test/peers/internal/server"
)

const (
	smallBody   = `{"id":12345,"name":"asynchttp","tags":["small","json"],"active":true,"score":0.975,"owner":"benchmark"}`
	smallSize   = int64(len(smallBody))
	chunkedSize = 8 * kib
	chunks      = 4
	manyHeaders = 30
	manyHosts   = 1000
)

// site says where the servers are.
type site struct {
	Addrs             [endpoints]string
	Proxy             string
	CertFile, KeyFile string
	MiBFile           string
}

// Every client gets the same cipher, and keeps its connections throughout.
const nginxSite = `
	keepalive_requests 1000000000;
	ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
	open_file_cache max=16;
	sendfile on;
	default_type application/json;
	client_max_body_size 0;
	client_body_buffer_size 2m;
	http2_body_preread_size 1m;
	server {
		listen %[1]s backlog=4096;
		listen %[2]s backlog=4096 ssl;
		listen %[3]s backlog=4096 ssl http2;
		%[4]s
		location = /small { return 200 '%[5]s'; }
		location = /cacheable { add_header Cache-Control s-maxage=3600; return 200 '%[5]s'; }
		location = /headers { %[6]s return 200 '%[5]s'; }
		location = /redirect { return 302 /small$is_args$args; }
		location /chunk { ssi on; ssi_types *; sendfile off; postpone_output 16k; }
		location /gzip { gzip_static always; }

		# A mirror makes nginx read the whole body before it answers. The answer
		# must come from the content phase, which refuses a POST to an image.
		location = /upload { mirror /mirror; empty_gif; error_page 405 = /small; }
		location = /mirror { internal; return 204; }
	}`

// startServers starts nginx, the Go server and the proxy.
func (l *lab) startServers() (err error) {
	s := &l.site
	s.CertFile, s.KeyFile, s.MiBFile = l.CertFile, l.KeyFile, l.Path("1m")
	for e := range s.Addrs {
		s.Addrs[e] = server.FreeAddr()
	}
	if err := l.writeFiles(); err != nil {
		return err
	}
	var aliases, headers strings.Builder
	for i := range manyHosts {
		fmt.Fprintf(&aliases, "listen %s;\nlisten %s ssl http2;\n", loopbackAlias(i, s.Addrs[nginxPlain]), loopbackAlias(i, s.Addrs[nginxH2]))
	}
	for i := range manyHeaders {
		fmt.Fprintf(&headers, "add_header %s;\n", strings.Join(extraField(i), " "))
	}
	conf := fmt.Sprintf(nginxSite, s.Addrs[nginxPlain], s.Addrs[nginxTLS], s.Addrs[nginxH2], &aliases, smallBody, &headers)
	last := loopbackAlias(manyHosts-1, s.Addrs[nginxH2])
	if l.nginx, err = l.Nginx(last, conf); err != nil {
		return err
	}
	if s.Proxy, err = l.Tinyproxy(); err != nil {
		return err
	}
	spec, err := json.Marshal(s)
	if err != nil {
		return err
	}
	_, err = l.Start(s.Addrs[originPlain], l.self, "-origin", string(spec))
	return err
}

// loopbackAlias returns the i-th address of 127.1.0.0/16, with addr's port.
func loopbackAlias(i int, addr string) string {
	return fmt.Sprintf("127.1.%d.%d:%s", i/250, 1+i%250, server.Port(addr))
}

func (l *lab) writeFiles() error {
	errs := []error{
		l.Write("chunk", records(chunkedSize/chunks)),
		l.Write("chunked", bytes.Repeat([]byte(`<!--# include file="/chunk" -->`), chunks)), // each include is a chunk
		l.Write("1m", records(mib)),
		l.Write("gzip-2k.gz", compressed(records(2*kib))),
		l.Write("gzip-2m.gz", compressed(records(2*mib))),
	}
	for name, size := range map[string]int64{"100m": 100 * mib, "2g": 2 * gib} { // sparse
		errs = append(errs, l.Write(name, nil), os.Truncate(l.Path(name), size))
	}
	return errors.Join(errs...)
}

// records returns a JSON array of exactly size bytes, which compresses as an API's answers do.
func records(size int) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	text := []byte("[")
	for i := 0; len(text) < size-128; i++ {
		text = fmt.Appendf(text, `{"id":%d,"name":"user-%x","score":%.3f,"active":%t},`, i, random.Uint32(), random.Float64(), i%3 == 0)
	}
	text[len(text)-1] = ']'
	return append(text, strings.Repeat(" ", size-len(text))...)
}

func compressed(text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(text) // a bytes.Buffer never fails
	w.Close()
	return out.Bytes()
}
