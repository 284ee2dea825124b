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

	// idHeader echoes that id in every reply, or names a document and its user.
	idHeader = "Soak-Id"
)

// originHandler is the servers of one origin.
type originHandler struct {
	*soak
	here protocol
}

// planOf returns nil for a request that nobody sent.
func (s *soak) planOf(r *http.Request) *plan {
	text := path.Base(r.URL.Path)
	if strings.HasPrefix(r.URL.Path, documentPath) {
		text = r.Header.Get(requestIDHeader)
	}
	if id, err := strconv.Atoi(text); err == nil && 0 <= id && id < len(s.ledger) {
		return s.plan(id)
	}
	return nil
}

// ServeHTTP plays the server's part in a request's plan.
func (s originHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p, redirected := s.planOf(r), strings.HasPrefix(r.URL.Path, endPath)
	if p == nil || !strings.HasSuffix(r.URL.Path, p.name()) || redirected && s.here != p.sentOn || !redirected && s.here != p.protocol {
		s.fail(ownUpload.broken("%s got %s %q, which nobody sent there", protocolNames[s.here], r.Method, r.URL.Path))
		return
	}
	s.checkSecrets(p, s.here, r.Header)
	final := p.redirect == 0 || redirected
	refusing := final && p.fault == unauthorized && s.ledger.record(p.id, faulted)&faulted == 0
	s.recordArrival(p, r.Method, redirected, refusing)
	if r.Method != http.MethodGet {
		got := matcher{want: p.requestBody}
		if err := got.readAll(r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
		if !got.whole() {
			s.fail(ownUpload.broken("%v: %v", p, &got))
		}
	}

	header := w.Header()
	header["Date"], header["Content-Type"] = nil, nil // which only cost time
	status, fault := http.StatusOK, noFault
	if !final {
		status = p.redirect
		header.Set("Location", s.urls[p.sentOn]+endPath+p.echo)
	} else if refusing || s.ledger.record(p.id, faulted)&faulted == 0 {
		fault = p.fault
		s.tally.faults[fault].Add(1)
	}
	if p.document != nil && s.describeDocument(p, r, header) {
		status = http.StatusNotModified
		s.tally.revalidations.Add(1)
	}
	reply(w, r, p, status, fault)
}

// recordArrival counts a request as executed as soon as its head has arrived,
// unless it is to be refused.
func (s *soak) recordArrival(p *plan, method string, redirected, refusing bool) {
	here := seenAtStart
	if refusing {
		here = turnedAway
	} else if redirected {
		here = seenAtEnd
	}
	before := s.ledger.record(p.id, here)
	if method == http.MethodPost && !refusing {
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
	case unauthorized:
		status = http.StatusUnauthorized
	}
	if status == http.StatusNotModified {
		w.WriteHeader(status)
		return
	}
	w.Header()[idHeader] = []string{p.echo}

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
