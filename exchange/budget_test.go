package exchange

import (
	"testing"
	"time"
)

func TestABudgetBoundsRetriesToAShareOfRecentRequests(t *testing.T) {
	onLayer(t, Retries, func(r *rig) {
		r.policy.Retry = RetryPolicy{MaxAttempts: 2, Budget: 0.25}
		retriesOf := func(url string, requests int) (retries int) {
			for range requests {
				o := r.get(url)
				r.next().reply(503, "first")
				if r.waiting() == 0 {
					o.is(503, "first")
					continue
				}
				r.next().reply(200, "")
				retries++
			}
			return retries
		}
		expect(r, "retries", retriesOf("http://a.test/", 200), 50+freeRetries)
		expect(r, "retries at another origin", retriesOf("http://b.test/", 20), 5+freeRetries)
		time.Sleep(time.Second)
		expect(r, "retries a second later", retriesOf("http://a.test/", 20), 5+freeRetries)

		for range 400 {
			r.get("http://a.test/")
			r.next().reply(200, "")
		}
		time.Sleep(5 * budgetMemory)
		expect(r, "retries long after a healthy time", retriesOf("http://a.test/", 20), 5+freeRetries)
	})
}
