package connmgr

import (
	"runtime"
	"testing"
	"time"

	"github.com/asynchttp/asynchttp/internal/clock"
)

func TestAWindowHoldsWhatTheCoresCanStartDuringOneHandshake(t *testing.T) {
	at := func(d time.Duration) clock.Time { return clock.Time(d) }
	size := func(w window, now time.Duration) int {
		for w.hasRoom(at(now)) {
			w.running++
		}
		return (w.running - minWindow) / runtime.GOMAXPROCS(0)
	}
	const ms = time.Millisecond
	var w window
	if got := size(w, 100*ms); got != 400 {
		t.Errorf("after 100 ms of silence: %d", got)
	}
	w.record(at(100*ms), at(102*ms))
	w.record(at(100*ms), at(150*ms)) // it queued
	if got := size(w, 150*ms); got != 8 {
		t.Errorf("near a server that answers in 2 ms: %d", got)
	}
	w.record(at(time.Minute), at(time.Minute+200*ms))
	if got := size(w, time.Minute+200*ms); got != 800 {
		t.Errorf("once the path takes 200 ms: %d", got)
	}
}
