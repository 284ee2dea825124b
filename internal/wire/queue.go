package wire

import "sync/atomic"

// arrivals passes streams from any goroutine to a driver's turns, without a lock.
type arrivals struct{ newest atomic.Pointer[Stream] }

// add reports whether s is the first since the last take.
func (a *arrivals) add(s *Stream) (first bool) {
	for {
		earlier := a.newest.Load()
		s.nextArrival = earlier
		if a.newest.CompareAndSwap(earlier, s) {
			return earlier == nil
		}
	}
}

// take yields the streams that have arrived, oldest first.
func (a *arrivals) take(yield func(*Stream) bool) {
	if a.newest.Load() == nil {
		return
	}
	var oldest *Stream
	for s := a.newest.Swap(nil); s != nil; {
		s.nextArrival, oldest, s = oldest, s, s.nextArrival
	}
	for oldest != nil {
		s := oldest
		oldest, s.nextArrival = s.nextArrival, nil
		yield(s) // drivers take them all
	}
}

// sendQueue is a line of HTTP/2 streams. A stream is in one at most, and joins
// or leaves it in constant time.
type sendQueue struct{ first, last *http2Stream }

// queuePlace is a stream's place in a sendQueue.
type queuePlace struct {
	queue      *sendQueue // nil if it is in none
	prev, next *http2Stream
}

// push moves st to the back of q.
func (q *sendQueue) push(st *http2Stream) {
	st.leaveQueue()
	st.queuePlace = queuePlace{queue: q, prev: q.last}
	if q.last == nil {
		q.first = st
	} else {
		q.last.next = st
	}
	q.last = st
}

func (p *queuePlace) leaveQueue() {
	q := p.queue
	if q == nil {
		return
	}
	if p.prev == nil {
		q.first = p.next
	} else {
		p.prev.next = p.next
	}
	if p.next == nil {
		q.last = p.prev
	} else {
		p.next.prev = p.prev
	}
	*p = queuePlace{}
}
