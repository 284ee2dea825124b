package wire

// keptStreams is how many spare records an idle connection keeps: a usual
// server's limit on streams.
const keptStreams = 128

// streamTable holds a connection's http2Streams, the active ones first. A record
// serves only this connection, so a late wake that names one does no harm.
type streamTable struct {
	records []*http2Stream
	active  int
}

// add returns a record for s.
func (t *streamTable) add(s *Stream) *http2Stream {
	if t.active == len(t.records) {
		st := new(http2Stream)
		st.state.Owner = st
		t.records = append(t.records, st)
	}
	st := t.records[t.active]
	st.Stream, st.index = s, t.active
	t.active++
	return st
}

// remove frees st. The last active record takes its place.
func (t *streamTable) remove(st *http2Stream) {
	t.active--
	last := t.records[t.active]
	t.records[st.index], t.records[t.active], last.index = last, st, st.index
	st.Stream, st.http2Progress = nil, http2Progress{}
	if t.active == 0 && len(t.records) > keptStreams {
		t.records = append([]*http2Stream(nil), t.records[:keptStreams]...)
	}
}

// all yields the active records. The one that is yielded may be removed.
func (t *streamTable) all(yield func(*http2Stream) bool) {
	for i := t.active - 1; i >= 0 && yield(t.records[i]); i-- {
	}
}
