package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// plan is all that one request does and meets. It follows from the seed and the
// request's id, so the caller and the server each work it out for themselves.
type plan struct {
	id       int
	client   int
	user     string
	protocol protocol  // of its first URL
	document *document // what it asks for, or nil for a URL of its own
	call     call
	method   string
	upload   upload
	redirect int      // the status of the first reply, or 0 for none
	sentOn   protocol // where that leads
	gzip     bool
	chunked  bool // the reply announces no length
	fault    fault
	meddling meddling
	delay    time.Duration // until the caller meddles

	echo                   string // in idHeader
	requestBody, replyBody []byte
}

type session uint8

const (
	onReactor session = iota
	portable
)

var sessionNames = [...]string{"reactor", "portable"}

type protocol uint8

const (
	http1 protocol = iota
	http1TLS
	http2
	http2TLS
)

var protocolNames = [...]string{"HTTP/1.1", "HTTP/1.1+TLS", "HTTP/2", "HTTP/2+TLS"}

func (p protocol) encrypted() bool   { return p == http1TLS || p == http2TLS }
func (p protocol) multiplexed() bool { return p == http2 || p == http2TLS }

// call is the way that a request is given to the client.
type call uint8

const (
	execute call = iota
	callbacks
	onData
	open
	do
	roundTrip
)

var callNames = [...]string{"Execute", "callbacks", "OnData", "Open", "Do", "RoundTrip"}

type upload uint8

const (
	noBody upload = iota
	buffered
	replayable // a reader of known length that can start again
	oneShot    // a reader of unknown length that cannot
)

// fault is what a server does wrong, the first time that it could answer.
type fault uint8

const (
	noFault      fault = iota
	resetEarly         // a TCP reset in place of the reply
	closeEarly         // an orderly close in its place
	resetInBody        // a TCP reset after half of the body
	closeInBody        // an orderly close there
	abortInBody        // RST_STREAM there, or a close over HTTP/1.1
	endInBody          // a clean end there, short of the length or of the gzip stream
	pauseInBody        // a wait there, and then the rest
	hangEarly          // no reply until the caller gives up
	hangInBody         // no second half until then
	goAway             // a whole reply with GOAWAY, or Connection: close
	unavailable        // a 503
	unauthorized       // a 401
)

var faultNames = [...]string{
	"none", "reset early", "close early", "reset in body", "close in body", "abort in body",
	"end in body", "pause in body", "hang early", "hang in body", "GOAWAY or close", "503", "401",
}

// meddling is what a caller does to its own request.
type meddling uint8

const (
	noMeddling meddling = iota
	cancelFuture
	cancelContext
	contextDeadline
	totalTimeout
	attemptTimeout
	stallTimeout

	// These may leave a request waiting on a server that hangs.
	headTimeout
	leaseTimeout
	connectTimeout
	abandonBody
)

var meddlingNames = [...]string{
	"none", "Future.Cancel", "context cancel", "context deadline", "Total", "Attempt", "Stall",
	"Head", "Lease", "Connect", "abandon body",
}

// dice is a generator that lives on the stack.
type dice struct{ rand.PCG }

func (d *dice) below(n int) int    { return int(d.Uint64() % uint64(n)) }
func (d *dice) percent(n int) bool { return d.below(100) < n }

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }

// noise is the text that every body is cut from, each at its own offset.
var noise = func() []byte {
	var d dice
	text := make([]byte, 2<<20)
	for i := range text {
		text[i] = 'a' + byte(d.below(26))
	}
	return text
}()

// body is mostly small. A few outgrow a TLS record, and fewer a flow-control
// window and the client's buffers.
func (d *dice) body() []byte {
	limit := 512
	switch n := d.below(2000); {
	case n == 0:
		limit = 1 << 20
	case n < 20:
		limit = 40 << 10
	}
	size := 16 + d.below(limit)
	return noise[d.below(len(noise)-size):][:size:size]
}

func newDice(seed uint64, n int) (d dice) {
	d.Seed(seed, uint64(n))
	d.Seed(d.Uint64(), d.Uint64()) // so that neighbours share nothing
	return d
}

func newPlan(seed uint64, id int) *plan {
	d := newDice(seed, id)
	user := d.below(len(users))
	p := &plan{
		id:        id,
		client:    d.below(clientCount),
		user:      users[user],
		protocol:  protocol(d.below(len(protocolNames))),
		call:      call(d.below(len(callNames))),
		method:    pick(&d, http.MethodGet, http.MethodGet, http.MethodGet, http.MethodPost, http.MethodPost, http.MethodPut),
		gzip:      d.percent(5),
		chunked:   d.percent(15),
		delay:     10 * time.Microsecond << d.below(12),
		replyBody: d.body(),
	}
	if d.percent(15) {
		p.askForDocument(seed, &d, user)
	} else {
		p.echo = strconv.Itoa(id)
	}
	if p.method != http.MethodGet {
		p.upload, p.requestBody = pick(&d, buffered, buffered, replayable, oneShot), d.body()
	}
	if d.percent(6) && p.document == nil {
		p.redirect = pick(&d, http.StatusSeeOther, http.StatusTemporaryRedirect)
		p.sentOn = pick(&d, p.protocol, protocol(d.below(len(protocolNames))))
	}
	if d.percent(2) {
		p.fault = fault(1 + d.below(len(faultNames)-1))
		p.gzip, p.chunked = d.percent(30), d.percent(50) // so that each framing is cut often
	}
	if hangs := p.fault == hangEarly || p.fault == hangInBody; hangs && p.document != nil {
		p.fault = pauseInBody // a shared fetch outlasts the caller who would end the hang
	} else if hangs {
		p.meddling = meddling(1 + d.below(int(stallTimeout)))
	} else if d.percent(3) {
		p.meddling = meddling(1 + d.below(len(meddlingNames)-1))
	}
	p.reconcile()
	return p
}

// reconcile replaces the choices that cannot go together.
func (p *plan) reconcile() {
	hasFuture, streams := p.call <= onData, p.call >= onData && p.call != do
	switch {
	case p.meddling == cancelFuture && !hasFuture, p.meddling == abandonBody && !streams:
		p.meddling = cancelContext
	case p.call == roundTrip && p.timesOut(): // an http.Request has no Timeouts
		p.meddling = contextDeadline
	}
	if p.fault == endInBody && !p.gzip {
		p.chunked = false // or nothing would show that the body is short
	}
}

// name returns the end of the request's URLs.
func (p *plan) name() string {
	if p.document != nil {
		return documentPath + strconv.Itoa(p.document.number)
	}
	return p.echo
}

func (p *plan) timesOut() bool {
	return contextDeadline <= p.meddling && p.meddling <= connectTimeout
}

func (p *plan) String() string {
	return fmt.Sprintf("request %d (%s %s for %s by %s, %s, client %d; fault: %s; caller: %s)", p.id, p.method, p.name(), p.user,
		callNames[p.call], protocolNames[p.protocol], p.client, faultNames[p.fault], meddlingNames[p.meddling])
}
