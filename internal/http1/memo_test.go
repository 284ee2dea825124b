package http1

import (
	"testing"

	"github.com/asynchttp/asynchttp/internal/codec"
)

func TestAMemoChangesNoOutcome(t *testing.T) {
	type outcome struct {
		head     codec.Response
		rest     string
		err      error
		reusable bool
	}
	read := func(memo *Memo, method, response string, limit int64) (o outcome) {
		p := Parser{Memo: memo}
		p.Reset(&codec.Request{Method: method}, limit)
		in := []byte(response)
		for event := Head; event != End && event != NeedMore && o.err == nil; {
			event, _, in, o.err = p.Next(in)
			if event == Head {
				o.head = *p.Head()
			}
		}
		o.rest, o.reusable = string(in), p.Reusable()
		return o
	}
	responses := []string{
		ok + "Content-Length: 2\r\n\r\nok",
		ok + "Content-Length: 2\r\n\r\nokmore",
		ok + "Content-Length: 2\r\nConnection: close\r\n\r\nok",
		ok + "Content-Length: 3\r\n\r\nyes",
		ok + "Content-Length: x\r\n\r\n",
		ok + "Content-Length: 2\r\n",
		"HTTP/1.1 100 Continue\r\n\r\n" + chunked + "0\r\n\r\n",
	}
	for _, earlier := range responses {
		for _, response := range responses {
			for _, method := range []string{"GET", "HEAD"} {
				for _, limit := range []int64{-1, 20} {
					var memo Memo
					read(&memo, "GET", earlier, -1)
					if got, want := read(&memo, method, response, limit), read(nil, method, response, limit); got != want {
						t.Errorf("%s %q after %q: got %+v, want %+v", method, response, earlier, got, want)
					}
				}
			}
		}
	}
}
