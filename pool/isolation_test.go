package pool

import (
	"strconv"
	"testing"
	"time"
)

func TestLeaseStopsCountingOnAnOverdueConnect(t *testing.T) {
	for _, route := range []string{"a", "h2"} {
		withRig(t, Config{Patience: time.Second}, func(r *rig) {
			r.Cancel(&r.ask(route).testLease)
			heir := r.ask(route)
			r.sleep(time.Second - 1)
			r.wantConns(".")
			r.sleep(1)
			r.conns[1].succeed(1)
			r.wantConn(heir, 1)
		})
	}
}

func TestSlowServerGetsFewProbesAndKeepsOne(t *testing.T) {
	withRig(t, Config{Patience: time.Second}, func(r *rig) {
		asks := r.askMany(100, testLease{Route: "h2"})
		r.sleep(7 * time.Second) // new probes after 1, 3 and 7 s
		for _, c := range r.conns {
			c.succeed(100)
		}
		r.wantConn(asks[99], 0)
		r.wantConns(".xxxxxxx")
	})
}

func TestConnectTimeoutHoldsForALeaseThatHasNoConnectOfItsOwn(t *testing.T) {
	withRig(t, Config{}, func(r *rig) {
		asks := r.askMany(4, testLease{Route: "h2", ConnectTimeout: 2 * time.Second})
		r.sleep(time.Second)
		r.conns[0].Failed(errRefused) // the last two now connect, with a second left
		r.sleep(time.Second - 1)
		r.wantWaiting(asks[1:]...)
		r.sleep(1)
		r.wantErr(asks[2], ErrConnectTimeout)
		r.wantErr(asks[3], ErrConnectTimeout)
		r.wantWaiting(asks[1])
	})
}

func TestLingeringConnectionLetsItsRouteOpenOneMore(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 1, Patience: time.Second}, func(r *rig) {
		r.autoConnect(2)
		stream := r.ask("h2")
		stream.conn.SetCapacity(0)
		asks := r.askMany(3, testLease{Route: "h2"})
		r.sleep(time.Second - 1)
		r.wantWaiting(asks...)
		r.sleep(1)
		r.wantConn(asks[1], 1)
		r.wantWaiting(asks[2])
		stream.release()
		r.wantConns("x.")
	})
}

func TestConnectionThatCannotMultiplexNeverLingers(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 1, MaxUses: 1, Patience: time.Second}, func(r *rig) {
		r.autoConnect(100)
		asks := r.askMany(2, testLease{Route: "h2"})
		r.sleep(time.Hour)
		r.wantWaiting(asks[1])
	})
}

func TestFreshLeaseSharesABusyConnectionOnlyForLackOfRoom(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 2}, func(r *rig) {
		r.autoConnect(100)
		r.ask("h2")
		r.wantConn(r.submit(testLease{Route: "h2", Fresh: true, OrShared: true}), 1)
		r.wantConn(r.submit(testLease{Route: "h2", Fresh: true, OrShared: true}), 0)
		r.wantWaiting(r.submit(testLease{Route: "h2", Fresh: true}))
	})
}

func TestReserveServesNewRoutesWhileOthersWantEveryConnection(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 512, MaxTotal: 8192, Reserve: true}, func(r *rig) {
		r.autoConnect(1)
		for i := range 16 {
			r.askMany(600, testLease{Route: "slow" + strconv.Itoa(i)})
		}
		for i := range 400 {
			if a := r.ask(strconv.Itoa(i)); a.conn == nil {
				r.t.Fatalf("new route %d has no connection", i)
			}
		}
	})
}

func TestOnlyBusyRouteMayUseTheReserve(t *testing.T) {
	withRig(t, Config{MaxTotal: 64, Reserve: true}, func(r *rig) {
		r.autoConnect(1)
		r.ask("b").release()
		r.askMany(64, testLease{Route: "a"})
		r.wantStats(Stats{Leased: 64, Leases: 64, Routes: 1})
	})
}

func TestOldestIdleConnectionsGoPastMaxIdleOrWhenAsked(t *testing.T) {
	withRig(t, Config{MaxIdle: 3}, func(r *rig) {
		r.autoConnect(1)
		for i := range 5 {
			r.ask(strconv.Itoa(i)).release()
		}
		r.wantConns("xx...")
		r.CloseOldest(2)
		r.wantConns("xxxx.")
		if closed := r.CloseOldest(2); closed != 1 {
			r.t.Fatalf("CloseOldest reports %d, want 1", closed)
		}
	})
}

func TestSuspendCountsAsIdleTime(t *testing.T) {
	withRig(t, Config{IdleTimeout: time.Minute}, func(r *rig) {
		suspend := func(d time.Duration) {
			r.suspends.wall -= d
			r.sleep(suspendCheckGap)
		}
		r.autoConnect(1)
		r.ask("a").release()
		suspend(59 * time.Second)
		kept := r.ask("a")
		r.wantConn(kept, 0)
		kept.release()
		suspend(time.Minute)
		r.wantConn(r.ask("a"), 1)
		r.wantConns("x.")
	})
}

func TestAbandonedLeasesGetNoConnectAndNoConnection(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 2}, func(r *rig) {
		done := make(chan struct{})
		asks, other := r.askMany(1000, testLease{Route: "a", Done: [2]<-chan struct{}{nil, done}}), r.ask("a")
		r.conns[0].succeed(1)
		close(done)
		asks[0].conn.Release(false, 0)
		r.conns[1].succeed(1)
		for _, a := range asks[1:] {
			r.wantErr(a, ErrAbandoned)
		}
		r.wantConn(other, 1)
		r.wantConns("x..")
	})
}

func TestCancellingAQueueOneByOneStartsNoConnect(t *testing.T) {
	withRig(t, Config{MaxPerRoute: 8, Patience: time.Second}, func(r *rig) {
		for _, a := range r.askMany(20_000, testLease{Route: "a"}) {
			r.Cancel(&a.testLease)
		}
		r.wantStats(Stats{Connecting: 8, Routes: 1})
	})
}
