// Package load generates HTTP load, and measures it honestly.
//
// A [Plan] gives the work, either a list of requests or scenarios written as Go
// functions, and the model: a number in flight, or a rate. [Run] carries it
// out and returns a [Result], which can be judged against thresholds, written
// to a file, merged with those of other shards, and compared with another.
// [FindRate] searches for the highest rate that meets the thresholds.
//
// At a rate, latency counts from when a request was due rather than from when
// it was sent, so a stall cannot hide the requests that it held up. Every
// request that was due is accounted for, and a run whose generator was the
// bottleneck is marked invalid.
package load

import (
	"context"
	"sync"
	"time"

	"github.com/asynchttp/asynchttp"
)

// Run carries out the plan, and judges its thresholds. An error means that the
// plan or its Client is wrong, and that nothing was sent: how the run went is
// in the Result, and in its Err.
//
// When the Duration or Count is reached, Run waits for the requests in flight
// to end or time out. When ctx ends it waits only for Plan.Drain, cancels what
// is left, and returns an interrupted Result. Either way it waits for every
// scenario to return.
func Run(ctx context.Context, plan Plan) (*Result, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	r, err := newRun(ctx, plan.withDefaults())
	if err != nil {
		return nil, err
	}
	r.begin(ctx)
	stopProgress := r.reportProgress()
	if r.plan.Warmup > 0 {
		r.warmUp(ctx)
	}
	if r.plan.open() {
		r.pace(ctx)
	} else {
		r.saturate(ctx, r.end)
	}
	interrupted := r.drain(ctx)
	stopProgress()

	result := r.result(interrupted)
	return result, result.Judge(plan.Thresholds...)
}

// run is a Plan under way. Its times are durations from began, so those of the
// warm-up are negative.
type run struct {
	// Fixed once it has begun.
	plan    Plan
	client  *asynchttp.Client
	began   time.Time
	end     time.Duration
	quota   int64
	newSlot func(id int) slot
	freed   chan struct{}   // signalled when a slot goes idle
	halted  context.Context // ends when scenarios must stop
	halt    context.CancelFunc

	exhausted chan struct{} // closed when the scenarios have no more work

	// For Run's own goroutine.
	timer    *time.Timer
	baseline asynchttp.Stats // at the end of the warm-up

	mu       sync.Mutex
	recorder *recorder
	slots    slots
	mix      mixer
	tickets  int64         // starts so far, dropped ones included
	issued   int64         // those of them that count towards the quota
	sending  time.Duration // how long starts have been made for
	stopped  bool          // nothing more will start
}

func newRun(ctx context.Context, plan Plan) (*run, error) {
	client, err := asynchttp.New(plan.clientConfig())
	if err != nil {
		return nil, err
	}
	r := &run{
		plan: plan, client: client, end: plan.end(), quota: plan.quota(),
		freed: make(chan struct{}, 1), exhausted: make(chan struct{}), timer: time.NewTimer(maxDuration),
		recorder: newRecorder(&plan), mix: newMixer(plan.scenarios()),
	}
	r.halted, r.halt = context.WithCancel(context.WithoutCancel(ctx))
	r.newSlot = r.newUser
	if len(plan.Requests) > 0 {
		r.newSlot = newList(r).newSender
	}
	return r, nil
}

// begin waits for StartAt.
func (r *run) begin(ctx context.Context) {
	now := time.Now()
	wait := max(r.plan.StartAt.Sub(now), 0)
	r.began = now.Add(wait + r.plan.Warmup) // keeps the monotonic reading, which StartAt lacks
	if wait > 0 {
		r.wait(ctx, -r.plan.Warmup, nil)
	}
}

// warmUp makes starts until the measured run begins.
func (r *run) warmUp(ctx context.Context) {
	if p := &r.plan; p.open() {
		steady := Plan{Rate: p.profile().first(), Duration: p.Warmup, Poisson: p.Poisson, Seed: p.Seed, Shard: p.Shard}
		if r.follow(ctx, newSchedule(&steady), -p.Warmup) {
			r.waitUnlessStopped(ctx, 0)
		}
	} else {
		r.saturate(ctx, 0)
	}
	r.baseline = r.client.Stats()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slots.peak = r.slots.busy
}

func (r *run) now() time.Duration { return time.Since(r.began) }

// wait returns at a time, or before it on a signal or when ctx ends.
func (r *run) wait(ctx context.Context, until time.Duration, signal <-chan struct{}) {
	r.timer.Reset(until - r.now())
	select {
	case <-r.timer.C:
	case <-signal:
	case <-ctx.Done():
	}
}

// waitUnlessStopped returns at a time, or once nothing more can start.
func (r *run) waitUnlessStopped(ctx context.Context, until time.Duration) {
	r.wait(ctx, until, r.exhausted)
}

// issue notes that n starts have fallen due, and returns the sequence number
// of the first. The caller holds mu.
func (r *run) issue(n int64, due, now time.Duration) (sequence int64) {
	r.tickets += n
	if due >= 0 {
		r.issued += n
		r.sending = now
		if r.issued == r.quota && !r.plan.open() {
			r.recorder.stopSending(now)
		}
	}
	return r.tickets - n
}

// lag returns how far behind its time a start is being made.
// The closed model has no schedule to be behind, and saves reading the clock.
func (r *run) lag(t ticket) time.Duration {
	if !r.plan.open() {
		return 0
	}
	return r.now() - t.due
}

// drain stops the starts, sees those in flight out, and closes everything.
func (r *run) drain(ctx context.Context) (interrupted bool) {
	r.mu.Lock()
	r.stopped = true
	if r.issued < r.quota {
		r.sending = r.now()
	}
	r.sending = min(max(r.sending, 0), r.end)
	r.recorder.stopSending(r.sending)
	r.mu.Unlock()

	r.awaitIdle(ctx, r.end+r.plan.Drain)
	r.halt()
	r.awaitIdle(ctx, never)
	interrupted = ctx.Err() != nil
	if interrupted {
		r.awaitIdle(context.Background(), r.now()+r.plan.Drain)
	}
	_ = r.client.Close() // fails what is left, which is recorded as cancelled
	r.awaitIdle(context.Background(), never)

	r.timer.Stop()
	for _, s := range r.slots.idle {
		s.close()
	}
	return interrupted
}

const never = 100 * maxDuration

// awaitIdle returns when nothing is in flight, at a time, or when ctx ends.
func (r *run) awaitIdle(ctx context.Context, until time.Duration) {
	for r.busy() && r.now() < until && ctx.Err() == nil {
		r.wait(ctx, until, r.freed)
	}
}

func (r *run) busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.slots.busy > 0
}

// result returns what a drained run measured.
func (r *run) result(interrupted bool) *Result {
	stats, before := r.client.Stats(), r.baseline
	result := r.recorder.close(r.sending)
	result.Interrupted = interrupted
	result.Settings, result.Shard, result.Start = r.plan.settings(), r.plan.Shard, r.began.UTC()
	result.PeakInFlight = int64(r.slots.peak)
	result.Sockets, result.Resends = int64(stats.Connects-before.Connects), int64(stats.Resends-before.Resends)
	result.Retries, result.Redirects = int64(stats.Retries-before.Retries), int64(stats.Redirects-before.Redirects)
	result.conclude()
	return result
}
