package exchange

import (
	"strconv"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/fault"
)

func getMany(r *rig, url string, n int) (outcomes []*outcome) {
	for i := range n {
		outcomes = append(outcomes, r.get(url+"?"+strconv.Itoa(i)))
	}
	return outcomes
}

func TestRateGivesABurstAndThenTurnsInOrder(t *testing.T) {
	onLayer(t, Rate(10, 3, Timeouts{}, new(RateQueue)), func(r *rig) {
		for range 2 { // a rest, however long, earns one burst
			outcomes := getMany(r, "http://a.test/", 6)
			expect(r, "sent at once", r.waiting(), 3)
			for i, o := range outcomes {
				if i >= 3 {
					time.Sleep(99 * time.Millisecond)
					expect(r, "sent early", r.waiting(), 0)
					time.Sleep(time.Millisecond)
				}
				s := r.next()
				expect(r, "target", s.req.URL.Target, "/?"+strconv.Itoa(i))
				s.reply(200, "")
				o.is(200, "")
				expect(r, "Timing.Lease", o.result.Timing.Lease, time.Duration(max(i-2, 0))*100*time.Millisecond)
			}
			time.Sleep(30 * time.Second)
		}
	})
}

func TestEachOriginHasItsOwnRate(t *testing.T) {
	onLayer(t, Rate(0.001, 1, Timeouts{}, new(RateQueue)), func(r *rig) {
		r.get("http://a.test/")
		r.get("http://b.test/")
		time.Sleep(5 * originLinger)
		r.get("http://a.test/")
		expect(r, "sent", r.waiting(), 2)
	})
}

func TestACancelledWaiterGivesItsTurnToTheNext(t *testing.T) {
	queue := new(RateQueue)
	onLayer(t, Rate(1, 1, Timeouts{}, queue), func(r *rig) {
		outcomes := getMany(r, "http://a.test/", 4)
		r.next()
		for _, o := range outcomes[1:3] {
			o.x.Abort(errTest)
			o.fails(errTest)
		}
		expect(r, "waiting", queue.Len(), 1)
		time.Sleep(time.Second)
		expect(r, "target", r.next().req.URL.Target, "/?3")
	})
}

func TestRetryAfterPausesAnOriginWhichThenHasNoBurst(t *testing.T) {
	for asked, pause := range map[string]time.Duration{"5": 5 * time.Second, "99999999999": maxPause} {
		onLayer(t, Rate(10, 2, Timeouts{}, new(RateQueue)), func(r *rig) {
			getMany(r, "http://a.test/", 5)
			r.next().reply(429, "", "Retry-After", asked)
			r.next().reply(429, "", "Retry-After", "1")
			time.Sleep(pause - 1)
			expect(r, "sent during the pause", r.waiting(), 0)
			time.Sleep(time.Nanosecond)
			expect(r, "sent at its end", r.waiting(), 1)
		})
	}
}

func TestWaitingForATurnCountsAgainstTheLeaseTimeout(t *testing.T) {
	onLayer(t, Rate(1, 1, Timeouts{Lease: 1500 * time.Millisecond}, new(RateQueue)), func(r *rig) {
		outcomes := getMany(r, "http://a.test/", 3)
		r.next()
		time.Sleep(1500 * time.Millisecond)
		expect(r, "time left for a lease", r.next().req.Timeouts.Lease, 500*time.Millisecond)
		outcomes[2].fails(fault.ErrLeaseTimeout)
	})
}

func TestWaitingForATurnCountsAgainstTheQueuesLimits(t *testing.T) {
	onLayer(t, Rate(1, 1, Timeouts{}, &RateQueue{Max: 3, MaxPerOrigin: 2}), func(r *rig) {
		getMany(r, "http://a.test/", 4)[3].fails(fault.ErrQueueFull)
		getMany(r, "http://b.test/", 3)[2].fails(fault.ErrQueueFull)
		time.Sleep(2 * time.Second)
		expect(r, "sent", r.waiting(), 5)
	})
}

func TestExtremeRatesNeitherOverflowNorHang(t *testing.T) {
	for rate, sent := range map[float64]int{1e-300: 1, 1e300: 3} {
		onLayer(t, Rate(rate, 1, Timeouts{}, new(RateQueue)), func(r *rig) {
			getMany(r, "http://a.test/", 3)
			time.Sleep(time.Hour)
			expect(r, "sent", r.waiting(), sent)
		})
	}
}

func TestARequestThatABreakerRefusesGivesItsTurnToTheNext(t *testing.T) {
	layers := []Layer{Rate(1, 1, Timeouts{}, new(RateQueue)), NewBreakers(BreakerPolicy{Failures: 1, Cooldown: time.Minute}).Layer()}
	onLayer(t, func(next Sender) Sender { return Chain(layers, next) }, func(r *rig) {
		time.Sleep(time.Second)
		outcomes := getMany(r, guardedURL, 20)
		r.next().reply(500, "")
		time.Sleep(time.Second)
		for _, o := range outcomes[1:] {
			o.fails(fault.ErrCircuitOpen)
		}
		r.wantCircuitOpen()

		time.Sleep(time.Minute)
		getMany(r, guardedURL, 3)
		r.next().reply(200, "")
		expect(r, "sent ahead of the rate", r.waiting(), 0)
	})
}
