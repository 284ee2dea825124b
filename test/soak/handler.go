package main

import (
	"bytes"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	// A request goes to startPath and its id, and is redirected to endPath and its id.
	startPath = "/start/"
	endPath   = "/end/"

	// idHeader echoes that id in every reply.
	idHeader = "Soak-Id"
)

// idOf returns the id that ends a URL or a path.
func (s *soak) idOf(url string) (id int, ok bool) {
	id, err := strconv.Atoi(path.Base(url))
	return id, err == nil && 0 <= id && id < len(s.ledger)
}

// ServeHTTP plays the server's part in a request's plan.
func (s *soak) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, ok := s.idOf(r.URL.Path)
	if !ok {
		s.fail(ownUpload.broken("a server got %s %q, which nobody sent", r.Method, r.URL.Path))
		return
	}
	p, redirected := s.plan(id), strings.HasPrefix(r.URL.Path, endPath)
	s.recordExecution(p, r.Method, redirected)
	if r.Method != http.MethodGet {
		got := matcher{want: p.requestBody}
		if err := got.readAll(r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
		if !got.whole() {
			s.fail(ownUpload.broken("%v: %v", p, &got))
		}
	}

	w.Header().Set(idHeader, strconv.Itoa(id))
	w.Header()["Date"], w.Header()["Content-Type"] = nil, nil // which only cost time
	status, fault := http.StatusOK, noFault
	if p.redirect != 0 && !redirected {
		status = p.redirect
		w.Header().Set("Location", endPath+strconv.Itoa(id))
	} else if s.ledger.record(id, faulted)&faulted == 0 {
		fault = p.fault
		s.tally.faults[fault].Add(1)
	}
	reply(w, r, p, status, fault)
}

// recordExecution counts a request as executed as soon as its head has arrived.
func (s *soak) recordExecution(p *plan, method string, redirected bool) {
	here := seenAtStart
	if redirected {
		here = seenAtEnd
	}
	before := s.ledger.record(p.id, here)
	if method == http.MethodPost {
		if s.tally.posts.Add(1); before&here != 0 {
			s.fail(postsOnce.broken("%v", p))
		}
	}
	if before&unsent != 0 {
		s.fail(unsentIsUnseen.broken("%v arrived after it had failed", p))
	}
}

func reply(w http.ResponseWriter, r *http.Request, p *plan, status int, fault fault) {
	switch fault {
	case resetEarly, closeEarly:
		hangUp(r, fault == resetEarly)
		return
	case hangEarly:
		hang(w, r)
	case goAway:
		w.Header().Set("Connection", "close") // which net/http turns into GOAWAY
	case unavailable:
		status = http.StatusServiceUnavailable
	}

	body := p.replyBody
	if p.gzip {
		body = compress(body)
		w.Header().Set("Content-Encoding", "gzip")
	}
	if !p.chunked {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	w.WriteHeader(status)
	half := len(body) / 2
	_, _ = w.Write(body[:half])
	if p.chunked || fault != noFault {
		w.(http.Flusher).Flush()
	}

	switch fault {
	case resetInBody, closeInBody:
		hangUp(r, fault == resetInBody)
		return
	case abortInBody:
		panic(http.ErrAbortHandler)
	case endInBody:
		return
	case pauseInBody:
		time.Sleep(p.delay)
	case hangInBody:
		hang(w, r)
	}
	_, _ = w.Write(body[half:])
}

// hang waits for the client to let go, and never returns.
func hang(w http.ResponseWriter, r *http.Request) {
	// net/http stops watching for a close once a pipelined request has come.
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	} else {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // which is a valid level
	return w
}}

func compress(text []byte) []byte {
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(text)
	_ = w.Close()
	return packed.Bytes()
}
