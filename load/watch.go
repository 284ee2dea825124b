package load

import (
	"fmt"
	"strings"
	"time"

	"github.com/asynchttp/asynchttp"
)

// The client times a response's head and its end. What happens in between shows
// only if the body is streamed, which costs a callback for each piece. So a step
// is watched until wholeInARow of its responses have each come within
// wholeWithin of their head, and again as soon as one does not.
//
// A download, whose length the server announced, is ready when its head is sent.
// It is the dearest to watch, so each counts for many whole responses.
const (
	wholeInARow = 1000
	wholeWithin = time.Millisecond

	leastDownload = 64 << 10
	downloadWorth = 100
)

// watcher follows the body of a slot's request as it arrives.
type watcher struct {
	run *run
	watchedRequest
}

type watchedRequest struct {
	step     *stepRecorder
	measured bool // the request is not part of the warm-up
	watching bool

	received  int64
	firstData time.Duration

	isEventStream bool
	events        eventCounter
	lastEvent     time.Duration
	sawEvent      bool

	keepUpTo int64 // 0: the body is not kept
	body     []byte
}

// attach returns a handler that streams the body to the watcher.
func (w *watcher) attach(r *run, handler asynchttp.Handler) asynchttp.Handler {
	w.run = r
	handler.OnHead, handler.OnData = w.onHead, w.onData
	return handler
}

// begin prepares for a request, and reports whether it is to be watched.
func (w *watcher) begin(step *stepRecorder, measured bool) bool {
	w.watchedRequest = watchedRequest{step: step, measured: measured, watching: step.watched.Load()}
	return w.watching
}

func (w *watcher) onHead(resp *asynchttp.Response) error {
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	w.isEventStream = strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream") && resp.Header.Get("Content-Encoding") == ""
	return nil
}

func (w *watcher) onData(data []byte) error {
	if w.received == 0 {
		w.firstData = w.run.now()
	}
	w.received += int64(len(data))
	if w.isEventStream && w.measured {
		w.recordEvents(w.events.count(data))
	}
	if w.keepUpTo == 0 {
		return nil
	}
	if w.received > w.keepUpTo {
		return fmt.Errorf("%w (%d)", asynchttp.ErrBodyTooLarge, w.keepUpTo)
	}
	w.body = append(w.body, data...)
	return nil
}

// recordEvents enters n events that arrived together.
func (w *watcher) recordEvents(n int) {
	if n == 0 {
		return
	}
	now := w.run.now()
	w.run.mu.Lock()
	defer w.run.mu.Unlock()
	w.run.recorder.result.Events += int64(n)
	for range n {
		if w.sawEvent {
			w.step.eventGap.record(now - w.lastEvent)
		}
		w.lastEvent, w.sawEvent = now, true
	}
}

// eventCounter counts the events of a text/event-stream, in pieces of any size.
// As in a browser, an event is a blank line after at least one data field, so
// a comment that keeps the connection alive is not one.
type eventCounter struct {
	column   int  // bytes on this line, up to the length of dataField
	other    bool // this line is not a data field
	hasData  bool
	afterCR  bool
	anyBytes bool
}

const dataField = "data:"

func (c *eventCounter) count(piece []byte) (events int) {
	if !c.anyBytes && strings.HasPrefix(string(piece[:min(len(piece), 3)]), "\ufeff") {
		piece = piece[3:]
	}
	c.anyBytes = true
	for _, b := range piece {
		switch {
		case b == '\n' && c.afterCR:
		case b != '\n' && b != '\r':
			if c.column < len(dataField) {
				c.other = c.other || b != dataField[c.column]
				c.column++
			}
		case c.column > 0:
			c.hasData = c.hasData || !c.other && c.column >= len("data")
			c.column, c.other = 0, false
		case c.hasData:
			events++
			c.hasData = false
		}
		c.afterCR = b == '\r'
	}
	return events
}
