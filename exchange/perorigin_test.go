package exchange

import (
	"strconv"
	"testing"

	"github.com/asynchttp/asynchttp/internal/clock"
	"github.com/asynchttp/asynchttp/internal/location"
)

func TestAnOriginsStateLastsWhileItIsHeldOrNeeded(t *testing.T) {
	const later = clock.Time(3 * originLinger)
	var states perOrigin[int]
	held, needed, idle := location.Origin{Host: "held"}, location.Origin{Host: "needed"}, location.Origin{Host: "idle"}
	states.acquire(held, 0).state = 1
	for origin, until := range map[location.Origin]clock.Time{needed: later, idle: 0} {
		s := states.acquire(origin, 0)
		s.state = 1
		s.release(until)
		states.acquire(origin, 0).release(0)
	}
	for origin, want := range map[location.Origin]int{held: 1, needed: 1, idle: 0} {
		if got := states.acquire(origin, later).state; got != want {
			t.Errorf("%s has state %d, want %d", origin.Host, got, want)
		}
	}
}

func TestTheStatesOfUnusedOriginsAreBoundedAndTheLatestStay(t *testing.T) {
	const origins = 3 * maxUnusedOrigins
	var states perOrigin[int]
	for i := range origins {
		states.acquire(location.Origin{Host: strconv.Itoa(i)}, clock.Time(i)).release(clock.Time(i))
	}
	kept := states.snapshot()
	if len(kept) > 2*maxUnusedOrigins {
		t.Errorf("%d states are kept", len(kept))
	}
	if kept[location.Origin{Host: strconv.Itoa(origins - maxUnusedOrigins)}] == nil {
		t.Error("a recent origin was forgotten")
	}
}
