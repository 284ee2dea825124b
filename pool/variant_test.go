package pool

import (
	"testing"
	"time"
)

func (r *rig) askFor(route, variant string) *ask {
	return r.submit(testLease{Route: route, Variant: variant})
}

func TestVariantsShareALimitButNoConnection(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 2}, func(r *rig) {
		r.autoConnect(1)
		r.askFor("a", "x").release()
		plain, third := r.ask("a"), r.askFor("a", "y")
		r.wantConn(plain, 1)
		r.wantConn(third, 2)
		r.wantConns("x..")
		r.wantWaiting(r.askFor("a", "x"))
		if got := r.conns[2].Variant(); got != "y" {
			r.t.Fatalf("the connect is for variant %q", got)
		}
	})
}

func TestQueuesForSeveralVariantsKeepTheirConnections(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 3}, func(r *rig) {
		r.autoConnect(1)
		queues := map[string][]*ask{}
		for range 50 {
			for _, variant := range []string{"x", "y", "z"} {
				queues[variant] = append(queues[variant], r.askFor("a", variant))
			}
		}
		releaseAll(queues["z"][:49]) // faster than the others, whose waiters are older
		r.wantConn(queues["z"][49], 2)
		r.wantConns("...")
		queues["z"][49].release()
		r.sleep(grace)
		r.wantConn(queues["x"][1], 3)
	})
}

func TestVariantsTakeALimitOnLeasesInOrderOfArrival(t *testing.T) {
	withRig(t, Config{MaxLeasesPerRoute: 1}, func(r *rig) {
		r.autoConnect(1)
		queue := []*ask{r.askFor("a", "x"), r.askFor("a", "y"), r.askFor("a", "y"), r.askFor("a", "x"), r.askFor("a", "y")}
		for i, want := range []int{0, 1, 1, 0, 1} {
			r.wantConn(queue[i], want)
			r.wantWaiting(queue[i+1:]...)
			queue[i].release()
		}
	})
}

func TestBusyMultiplexedConnectionYieldsToAVariantThatHasNone(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 1}, func(r *rig) {
		r.autoConnect(100)
		streams, other := r.askMany(2, testLease{Route: "h2"}), r.askFor("h2", "x")
		streams[0].release()
		r.wantWaiting(r.ask("h2"))
		streams[1].release()
		r.wantConn(other, 1)
	})
}

func TestPrewarmAndRefillMakeTheVariantThatIsInUse(t *testing.T) {
	withRig(t, Config{MinIdle: 2, IdleTimeout: time.Minute}, func(r *rig) {
		r.autoConnect(1)
		r.PrewarmVariant("a", "x", 2, func(error) {})
		r.askFor("a", "x")
		r.wantConns("...")
		for _, c := range r.conns {
			if c.Variant() != "x" {
				r.t.Fatalf("a connect is for variant %q", c.Variant())
			}
		}
	})
}

func TestExclusiveLeaseHasAPipelineToItself(t *testing.T) {
	withRig(t, Config{}, func(r *rig) {
		r.onDial = func(c *conn) { c.ConnectedPipeline(c, 2) }
		shared, alone := r.ask("a"), r.submit(testLease{Route: "a", Exclusive: true})
		r.wantConn(shared, 0)
		r.wantConn(alone, 1)
		r.wantConn(r.ask("a"), 0)
		r.wantConn(r.ask("a"), 2)
		r.wantConn(r.ask("a"), 2)
		alone.release()
		r.wantConn(r.ask("a"), 1)
		r.wantConn(r.ask("a"), 1)
	})
}

func TestExclusiveMeansNothingOnAMultiplexedConnection(t *testing.T) {
	withRig(t, Config{}, func(r *rig) {
		asks := r.askMany(10, testLease{Route: "h2", Exclusive: true})
		r.conns[0].succeed(100)
		r.wantConn(asks[9], 0)
		r.wantConns("..")
	})
}

func TestBurstOnAPipeliningRouteOpensOnlyTheConnectionsItNeeds(t *testing.T) {
	withRig(t, Config{}, func(r *rig) {
		r.askMany(64, testLease{Route: "h2"})
		r.askMany(3, testLease{Route: "h2", Exclusive: true})
		for i := range 7 {
			r.conns[i].ConnectedPipeline(r.conns[i], 16)
		}
		r.wantStats(Stats{Leased: 7, Leases: 67, Routes: 1})
	})
}
