package cache

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

var start = time.Date(2020, 1, 1, 0, 0, 0, 900e6, time.UTC)

func date(seconds int) string { return after(seconds).Format(http.TimeFormat) }

func after(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// header reads "Name: value|Name: value". A part with no name is a Cache-Control.
func header(text string) (h field.List) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '|' }) {
		if name, value, named := strings.Cut(line, ": "); named {
			h.Add(name, value)
		} else {
			h.Add("Cache-Control", line)
		}
	}
	return h
}

func query(target, request string, c Circumstances) *Query {
	u, _, _ := location.Parse("http://a.test" + target)
	return new(NewQuery(&u, header(request), c))
}

func entry(q *Query, status int, response string, sent Sent) (*Entry, bool) {
	var r Response
	r.Status, r.Header = status, header(response)
	return NewEntry(q, r, Fetch{Sent: sent, Asked: start, Answered: start})
}

func TestAResponseServesForAsLongAsBothSidesAllow(t *testing.T) {
	for _, c := range []struct {
		response, request string
		age               int
		want              Use
	}{
		{"max-age=10", "", 9, Serve},
		{"max-age=10", "", 10, Ask},
		{`MAX-AGE="10"`, "", 9, Serve},
		{"max-age=10|max-age=5", "", 6, Ask},
		{"max-age=-1|Expires: " + date(99), "", 0, Ask},
		{"max-age=99999999999999999999", "", 1 << 30, Serve},
		{`x="max-age=1, no-cache \" ", max-age=10`, "", 9, Serve},
		{`max-age=10, x="open, no-cache`, "", 0, Ask},
		{"max-age=10|Age: 8, 0", "", 2, Ask},
		{"max-age=1|Date: " + date(0), "", 0, Serve},
		{"max-age=10|Date: " + date(-10), "", 0, Ask},
		{"max-age=10|Date: " + date(99), "", 10, Ask},
		{"max-age=1, s-maxage=10", "", 9, Serve},
		{"Date: " + date(100) + "|Expires: " + date(110), "", 9, Serve},
		{"Date: " + date(100) + "|Expires: " + date(110), "", 10, Ask},
		{"Expires: 0", "", 0, Ask},
		{"Last-Modified: " + date(-1e6), "", 0, Ask},
		{`max-age=10, no-cache="X"`, "max-stale", 0, Ask},
		{"max-age=10", "no-cache", 0, Ask},
		{"max-age=10", "Pragma: no-cache", 0, Ask},
		{"max-age=10", "Pragma: no-cache|max-age=5", 5, Serve},
		{"max-age=10", "max-age=0", 0, Ask},
		{"max-age=10", "max-age=5", 6, Ask},
		{"max-age=10", "min-fresh=5", 4, Serve},
		{"max-age=10", "min-fresh=5", 6, Ask},
		{"max-age=10", "max-stale=5", 15, Serve},
		{"max-age=10", "max-stale=5", 16, Ask},
		{"max-age=10", "max-stale", 1e6, Serve},
		{"max-age=10, must-revalidate", "max-stale", 10, Ask},
		{"max-age=10, proxy-revalidate", "max-stale", 10, Ask},
		{"max-age=10, stale-while-revalidate=5", "", 15, ServeAndRefresh},
		{"max-age=10, stale-while-revalidate=5", "", 16, Ask},
		{"max-age=10, stale-while-revalidate=5", "max-age=60", 11, Ask},
		{"s-maxage=10, stale-while-revalidate=5", "", 11, Ask},
	} {
		e, _ := entry(query("/", "", Circumstances{}), 200, c.response, Sent{})
		if got := e.UseFor(query("/", c.request, Circumstances{}), after(c.age)); got != c.want {
			t.Errorf("%+v: got use %d", c, got)
		}
	}
}

func TestAResponseStandsInForAFailureOnlyWithinStaleIfError(t *testing.T) {
	for _, c := range []struct {
		response, request string
		age               int
		want              bool
	}{
		{"max-age=600, stale-if-error=1200", "", 1800, true},
		{"max-age=600, stale-if-error=1200", "", 1801, false},
		{"max-age=600, stale-if-error=1200", "no-cache", 0, false},
		{"max-age=600, stale-if-error=1200, must-revalidate", "", 601, false},
		{"max-age=600", "stale-if-error=5", 605, true},
		{"max-age=600", "", 601, false},
	} {
		e, _ := entry(query("/", "", Circumstances{}), 200, c.response, Sent{})
		if e.StandsIn(query("/", c.request, Circumstances{}), after(c.age)) != c.want {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestAResponseReachesOnlyTheRequestsThatMayHaveIt(t *testing.T) {
	shared, private, hidden := Circumstances{}, Circumstances{Private: true}, Circumstances{Hidden: true}
	both := Circumstances{Private: true, Hidden: true}
	for _, c := range []struct {
		first, response, second string
		firstIn, secondIn       Circumstances
		want                    bool
	}{
		{"", "", "", shared, shared, true},
		{"", "no-store, public", "", private, private, false},
		{"", "private", "", shared, shared, false},
		{"", `private="X", public`, "", shared, shared, false},
		{"Authorization: a", "private", "Authorization: b", private, private, true},
		{"Authorization: a", "", "Authorization: a", shared, shared, false},
		{"Authorization: a", "s-maxage=9", "Authorization: a", shared, shared, true},
		{"Authorization: a", "s-maxage=9", "Authorization: b", shared, shared, false},
		{"Authorization: a", "must-revalidate", "", shared, shared, false},
		{"Authorization: a", "public", "", shared, shared, true},
		{"Cookie: a", "", "Cookie: b", shared, shared, false},
		{"", "", "X-Api-Key: b", shared, shared, false},
		{"X-Novel: a", "", "", shared, shared, false},
		{"Cookie: a|X-Api-Key: k", "", "x-api-key: k|COOKIE: a", shared, shared, true},
		{"Traceparent: 1|X-Request-Id: 1|X-B3-TraceId: 1", "", "X-Amzn-Trace-Id: 2|Accept: */*", shared, shared, true},
		{"", "Set-Cookie: a=b", "", shared, shared, false},
		{"Host: one.test", "public", "Host: two.test", shared, shared, false},
		{"Host: A.test", "", "", shared, shared, true},
		{"Accept: a", "Vary: ACCEPT, x", "Accept: a", shared, shared, true},
		{"Accept: a", "Vary: x|Vary: Accept", "Accept: b", shared, shared, false},
		{"Accept: ", "Vary: Accept", "", shared, shared, false},
		{"Cookie: a", "public|Vary: Cookie", "Cookie: b", shared, shared, false},
		{"", "Vary: x, *", "", shared, shared, false},
		{"Accept-Encoding: br", "", "", shared, shared, false},
		{"", "public", "", shared, Circumstances{Codings: 1}, false},
		{"", "", "", hidden, shared, false},
		{"", "", "", shared, hidden, false},
		{"", "public|Vary: Accept-Encoding", "", hidden, hidden, true},
		{"", "public|Vary: X-Tenant", "", hidden, shared, false},
		{"", "public|Vary: Authorization", "", shared, hidden, false},
		{"Accept: a", "Vary: Accept, Authorization", "Accept: a", both, both, true},
		{"", "Vary: Accept-Language", "", both, both, false},
	} {
		s := NewStore(1 << 20)
		if e, storable := entry(query("/", c.first, c.firstIn), 200, "max-age=9|"+c.response, Sent{}); storable {
			s.Put(e)
		}
		if found, _ := s.Find(query("/", c.second, c.secondIn)); (found != nil) != c.want {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestWhatWasAddedBelowTheCacheCountsAgainstStoring(t *testing.T) {
	for _, c := range []struct {
		site, sent, response string
		want                 bool
	}{
		{"a.test", "User-Agent: ours|Traceparent: 1", "Vary: User-Agent", true},
		{"a.test", "X-Api-Key: k", "", false},
		{"a.test", "X-Api-Key: k", "public", true},
		{"a.test", "Accept-Language: fr", "public|Vary: Accept-Language", false},
		{"b.test", "", "public", false},
	} {
		q := query("/", "", Circumstances{})
		if _, storable := entry(q, 200, "max-age=9|"+c.response, q.SentAs(c.site, header(c.sent))); storable != c.want {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestOnlySomeStatusesAreStored(t *testing.T) {
	for status, want := range map[int][2]bool{200: {true, true}, 404: {true, true}, 302: {true, false}, 206: {}, 304: {}, 401: {}, 503: {}} {
		for i, response := range []string{"max-age=9", `ETag: "a"`} {
			if _, storable := entry(query("/", "", Circumstances{}), status, response, Sent{}); storable != want[i] {
				t.Errorf("%d with %s: storable is %v", status, response, storable)
			}
		}
	}
}

func TestAStoredHeaderHasItsAgeAndNothingForOneCallerOrConnection(t *testing.T) {
	e, _ := entry(query("/", "", Circumstances{}), 200, "public|Age: 3|Set-Cookie: a=b|Connection: X-Hop|X-Hop: 1|Transfer-Encoding: chunked", Sent{})
	for _, age := range []int{0, 2} {
		if got, want := e.HeaderAt(after(age)).String(), header("public|Age: "+strconv.Itoa(3+age)).String(); got != want {
			t.Errorf("got %swant %s", got, want)
		}
	}
}

func TestA304UpdatesAllButWhatDescribesTheStoredBytes(t *testing.T) {
	e, _ := entry(query("/", "", Circumstances{}), 200, `ETag: "a"|Content-Length: 5|X-A: 1|X-A: 2|X-B: 1|Date: `+date(0), Sent{})
	r, ok := e.Confirmed(header(`ETag: W/"a"|Content-Length: 0|Content-Encoding: gzip|x-a: 3`))
	if want := header(`Content-Length: 5|X-B: 1|ETag: W/"a"|x-a: 3`).String(); !ok || r.Header.String() != want {
		t.Errorf("got %v and %swant %s", ok, r.Header, want)
	}
	if _, ok := e.Confirmed(header(`ETag: "b"`)); ok {
		t.Error("a 304 for another ETag confirmed the entry")
	}
}

func TestTheStoreDropsTheLeastRecentlyUsedAndKeepsItsAccounts(t *testing.T) {
	s := NewStore(35_000)
	put := func(target, request string, size int) {
		e, _ := entry(query(target, request, Circumstances{}), 200, "max-age=9", Sent{})
		e.Body = make([]byte, size)
		s.Put(e)
	}
	has := func(target, request string) bool {
		e, _ := s.Find(query(target, request, Circumstances{}))
		return e != nil
	}
	for _, user := range []string{"Cookie: a", "Cookie: b", "Cookie: b", "Cookie: c"} {
		put("/", user, 10_000)
	}
	has("/", "Cookie: a")
	put("/other", "", 10_000)
	put("/huge", "", 35_000)
	if !has("/", "Cookie: a") || has("/", "Cookie: b") || !has("/", "Cookie: c") || !has("/other", "") || has("/huge", "") {
		t.Error("the wrong entries were dropped")
	}
	s.Invalidate(query("/", "", Circumstances{}).Key)
	s.Invalidate(query("/other", "", Circumstances{}).Key)
	if s.bytes != 0 || len(s.resources) != 0 || s.recent.Len() != 0 {
		t.Errorf("an empty store counts %d bytes, %d resources and %d entries", s.bytes, len(s.resources), s.recent.Len())
	}
}

func FuzzAnyHeaderGivesAnAgeAndALifetimeInRange(f *testing.F) {
	f.Add(`max-age="5\", x="|Age: 99999999999|Date: Mon, 01 Jan 0001 00:00:00 GMT|Vary: "`)
	f.Add("Expires: Fri, 31 Dec 9999 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, text string) {
		e, _ := entry(query("/", text, Circumstances{}), 200, text, Sent{})
		if age := start.Sub(e.born); age < 0 || age > forever || e.lifetime < 0 || e.lifetime > forever {
			t.Errorf("age %v, lifetime %v", age, e.lifetime)
		}
	})
}
