package exchange

import (
	"context"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/fault"
)

const fetchTime = 100 * time.Millisecond

// issuer gives the tokens t1, t2 and so on, each after fetchTime.
type issuer struct {
	life    time.Duration // 0: for ever
	same    bool          // every token is t1
	failing atomic.Bool
	calls   atomic.Int32
}

func (i *issuer) fetch(context.Context) (token string, expiry time.Time, err error) {
	token = "t" + strconv.Itoa(int(i.calls.Add(1))) + "\n"
	time.Sleep(fetchTime)
	if i.same {
		token = "t1"
	}
	if i.life != 0 {
		expiry = time.Now().Add(i.life)
	}
	if i.failing.Load() {
		err = errTest
	}
	return token, expiry, err
}

func withTokens(t *testing.T, fetch TokenFunc, test func(*rig)) {
	t.Helper()
	inRig(t, func(g *Group) Layer { return Tokens(g, fetch) }, test)
}

// bearing takes the next send, which must carry that token.
func (r *rig) bearing(token string) *fakeSend {
	r.Helper()
	s := r.next()
	expect(r, "Authorization", s.req.Header.Get("Authorization"), "Bearer "+token)
	return s
}

// afterFetch sends n requests, and lets the fetch that they wait for finish.
func (r *rig) afterFetch(n int) (outcomes []*outcome) {
	r.Helper()
	for range n {
		outcomes = append(outcomes, r.get("http://a.test/"))
	}
	expect(r, "sends before the token", r.waiting(), 0)
	time.Sleep(fetchTime)
	return outcomes
}

func TestOneFetchServesACrowdAndOneMoreItsRefusals(t *testing.T) {
	var i issuer
	withTokens(t, i.fetch, func(r *rig) {
		outcomes := r.afterFetch(10)
		late := r.bearing("t1")
		for range 9 {
			r.bearing("t1").reply(401, "no")
		}
		time.Sleep(fetchTime)
		late.reply(401, "no")
		for range outcomes {
			r.bearing("t2").reply(200, "ok")
		}
		for _, o := range outcomes {
			o.is(200, "ok")
			expect(r, "the caller's header", o.x.Request.Header.Get("Authorization"), "")
		}
		expect(r, "fetches", i.calls.Load(), 2)
	})
}

func TestASecondRefusalStands(t *testing.T) {
	var i issuer
	withTokens(t, i.fetch, func(r *rig) {
		o := r.afterFetch(1)[0]
		r.bearing("t1").reply(401, "first")
		time.Sleep(fetchTime)
		r.bearing("t2").reply(401, "second")
		o.is(401, "second")
		expect(r, "fetches", i.calls.Load(), 2)
	})
}

func TestATokenThatComesBackRefusedIsFetchedOnceASecond(t *testing.T) {
	i := issuer{same: true}
	withTokens(t, i.fetch, func(r *rig) {
		r.afterFetch(1)
		for want := range int32(3) {
			r.bearing("t1").reply(401, "")
			time.Sleep(fetchTime)
			r.bearing("t1").reply(401, "")
			o := r.get("http://a.test/")
			r.bearing("t1").reply(401, "at once")
			o.is(401, "at once")
			expect(r, "fetches", i.calls.Load(), want+2)
			time.Sleep(tokenPause)
			r.get("http://a.test/")
		}
	})
}

func TestATokenIsRenewedAheadOfItsExpiryAndNeverSentAtIt(t *testing.T) {
	i := issuer{life: time.Hour}
	withTokens(t, i.fetch, func(r *rig) {
		r.afterFetch(1)
		r.bearing("t1")
		time.Sleep(time.Hour - renewalLead)
		for range 2 {
			r.get("http://a.test/")
			r.bearing("t1") // nobody waits for an early renewal
		}
		time.Sleep(2 * fetchTime)
		r.get("http://a.test/")
		r.bearing("t2")

		time.Sleep(time.Hour - expiryMargin)
		r.afterFetch(1)
		r.bearing("t3")
	})
}

func TestAFailedEarlyRenewalFailsNoRequestAndIsPaced(t *testing.T) {
	i := issuer{life: time.Hour}
	withTokens(t, i.fetch, func(r *rig) {
		r.afterFetch(1)
		r.bearing("t1")
		i.failing.Store(true)
		time.Sleep(time.Hour - renewalLead)
		for range 8 {
			r.get("http://a.test/")
			r.bearing("t1")
			time.Sleep(tokenPause / 4)
		}
		expect(r, "fetches", i.calls.Load(), 3)
	})
}

func TestAFailedFetchFailsItsWaitersAndNoLaterRequest(t *testing.T) {
	var i issuer
	withTokens(t, i.fetch, func(r *rig) {
		i.failing.Store(true)
		for _, o := range r.afterFetch(5) {
			o.fails(errTest)
		}
		i.failing.Store(false)
		o := r.afterFetch(1)[0]
		s := r.bearing("t2")
		i.failing.Store(true)
		s.reply(401, "")
		time.Sleep(fetchTime)
		o.fails(errTest)
		expect(r, "the error's response", o.result.Head.Status, 401)
	})
}

func TestAWaiterLeavesWithoutEndingTheFetch(t *testing.T) {
	var i issuer
	withTokens(t, i.fetch, func(r *rig) {
		leaves, stays := r.get("http://a.test/"), r.get("http://a.test/")
		leaves.x.Abort(context.Canceled)
		leaves.fails(context.Canceled)
		time.Sleep(fetchTime)
		r.bearing("t1").reply(200, "ok")
		stays.is(200, "ok")
		expect(r, "further sends", r.waiting(), 0)
	})
}

func TestAFetchThatHangsIsGivenUpAndCloseEndsIt(t *testing.T) {
	ended, release := make(chan error, 2), func() {}
	withTokens(t, func(ctx context.Context) (string, time.Time, error) {
		<-ctx.Done()
		ended <- context.Cause(ctx)
		release()
		return "late", time.Time{}, nil
	}, func(r *rig) {
		stuck := make(chan struct{})
		defer close(stuck)
		release = func() { <-stuck }
		o := r.get("http://a.test/")
		time.Sleep(tokenTimeout)
		o.fails(context.DeadlineExceeded)
		o = r.get("http://a.test/")
		r.group.Close(func() {})
		o.fails(fault.ErrClosed)
	})
	if first, second := <-ended, <-ended; first != errTokenTimeout || second != fault.ErrClosed { //nolint:errorlint // the very causes
		t.Errorf("the fetches ended with %v and %v", first, second)
	}
}

func TestABrokenFetchFailsItsWaiterAndSendsNothing(t *testing.T) {
	for _, token := range []func() string{
		func() string { return " " },
		func() string { return "a\r\nX: b" },
		func() string { panic(errTest) },
		func() string { runtime.Goexit(); return "" },
	} {
		withTokens(t, func(context.Context) (string, time.Time, error) { return token(), time.Time{}, nil }, func(r *rig) {
			for range 2 {
				o := r.get("http://a.test/")
				expect(r, "sends", r.waiting(), 0)
				expect(r, "it failed once", o.ends == 1 && o.result.Err != nil, true)
			}
		})
	}
}

func TestARequestsOwnAuthorizationIsLeftAlone(t *testing.T) {
	var i issuer
	withTokens(t, i.fetch, func(r *rig) {
		o := r.get("http://a.test/", "authorization", "Bearer mine")
		r.bearing("mine").reply(401, "no")
		o.is(401, "no")
		expect(r, "fetches", i.calls.Load(), 0)
	})
}
