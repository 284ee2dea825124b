package main

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
)

const (
	// Requests for a document share its URL, so they have their id in requestIDHeader.
	documentPath    = "/document/"
	requestIDHeader = "X-Request-Id"
	versionHeader   = "Soak-Version"

	// documentRun is how many ids in a row want the same document from the same
	// client, so that their misses meet.
	documentRun = 128
)

// document is a resource that a cache may keep. Each origin has its own text of
// it, and unless it is common, one for each user.
type document struct {
	number       int
	cacheControl string
	common       bool
	vary         string
	refreshes    bool // the cache may ask for it after its caller has gone

	// These are by origin, and then by user.
	echoes [len(protocolNames)][len(users)]string
	texts  [len(protocolNames)][len(users)][]byte
}

var documents = func() (all []*document) {
	var d dice
	for _, size := range []int{100, 400, 700, 70 << 10} {
		for _, doc := range []document{
			{cacheControl: "public, max-age=1", common: true},
			{cacheControl: "public, max-age=1", vary: userHeader},
			{cacheControl: "max-age=1"},
			{cacheControl: "s-maxage=1"},
			{cacheControl: "private, max-age=60"},
			{cacheControl: "no-cache, must-revalidate"},
			{cacheControl: "max-age=0, stale-while-revalidate=60", refreshes: true},
			{cacheControl: "public, max-age=0, stale-if-error=60", common: true},
		} {
			doc.number = len(all)
			for origin := range protocolNames {
				for user, name := range users {
					doc.echoes[origin][user] = fmt.Sprintf("document %d of %s for %s", doc.number, protocolNames[origin], name)
					doc.texts[origin][user] = noise[d.below(len(noise)-size):][:size:size]
					if doc.common {
						doc.echoes[origin][user], doc.texts[origin][user] = doc.echoes[origin][0], doc.texts[origin][0]
					}
				}
			}
			all = append(all, &doc)
		}
	}
	return all
}()

// askForDocument makes p one of a run of requests for a document. A few change it.
func (p *plan) askForDocument(seed uint64, d *dice, user int) {
	run := newDice(^seed, p.id/documentRun)
	small := len(documents) * 3 / 4
	p.document = documents[run.below(small)]
	if run.percent(2) {
		p.document = documents[small+run.below(len(documents)-small)]
	}
	p.client, p.protocol = run.below(clientCount), protocol(run.below(len(protocolNames)))
	p.echo, p.replyBody = p.document.echoes[p.protocol][user], p.document.texts[p.protocol][user]
	if p.method != http.MethodPut || d.percent(80) {
		p.method = http.MethodGet
	}
}

// versions counts the changes of one document at one origin.
type versions struct {
	current atomic.Int64
	known   [clientCount]atomic.Int64 // a change that the client has seen succeed
}

func (s *soak) versionsOf(p *plan) *versions { return &s.versions[p.document.number][p.protocol] }

// describeDocument sets the header of a reply, and reports whether the client has
// that version. The ETag names no user, so a 304 cannot mend a mix-up.
func (s *soak) describeDocument(p *plan, r *http.Request, header http.Header) (notModified bool) {
	current := &s.versionsOf(p).current
	version := current.Load()
	if r.Method == http.MethodPut {
		version = current.Add(1)
	}
	text := strconv.FormatInt(version, 10)
	tag := `"` + text + `"`
	notModified = r.Header.Get("If-None-Match") == tag
	if notModified {
		return true
	}
	header["Cache-Control"], header["Etag"], header[versionHeader] = []string{p.document.cacheControl}, []string{tag}, []string{text}
	if p.document.vary != "" {
		header.Set("Vary", p.document.vary)
	}
	return false
}

// judgeVersion is given the version that the client knew of before the request.
func (s *soak) judgeVersion(p *plan, o *outcome, known int64) error {
	if o.status != http.StatusOK {
		return nil
	}
	version, err := strconv.ParseInt(o.version, 10, 64)
	if err != nil || version < known {
		return seesChanges.broken("%v got version %q after its client had made version %d", p, o.version, known)
	}
	if p.method == http.MethodPut {
		s.versionsOf(p).known[p.client].Store(version)
	}
	return nil
}
