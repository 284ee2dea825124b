package peers

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/asynchttp/asynchttp"
)

type text = wrapperspb.StringValue

// words is a gRPC service, described by hand so that no code is generated.
var words = grpc.ServiceDesc{
	ServiceName: "Words",
	Methods: []grpc.MethodDesc{{MethodName: "Upper", Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var in text
		if err := decode(&in); err != nil {
			return nil, err
		}
		if in.Value == "" {
			return nil, status.Error(codes.InvalidArgument, "no text")
		}
		return wrapperspb.String(strings.ToUpper(in.Value)), grpc.SetTrailer(ctx, metadata.Pairs("x-seen", "yes"))
	}}},
	Streams: []grpc.StreamDesc{
		{StreamName: "Split", ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
			return eachText(s, func(in string) (err error) {
				for word := range strings.FieldsSeq(in) {
					err = errors.Join(err, s.SendMsg(wrapperspb.String(word)))
				}
				return err
			})
		}},
		{StreamName: "Join", ClientStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
			var joined strings.Builder
			err := eachText(s, func(in string) error { joined.WriteString(in); return nil })
			return errors.Join(err, s.SendMsg(wrapperspb.String(joined.String())))
		}},
		{StreamName: "Echo", ClientStreams: true, ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
			return eachText(s, func(in string) error {
				if in == "stop" {
					return status.Error(codes.Aborted, "stopped")
				}
				return s.SendMsg(wrapperspb.String(in))
			})
		}},
		{StreamName: "Wait", ClientStreams: true, ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
			<-s.Context().Done()
			return nil
		}},
	},
}

func eachText(s grpc.ServerStream, use func(string) error) error {
	for {
		var in text
		err := s.RecvMsg(&in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := use(in.Value); err != nil {
			return err
		}
	}
}

// rpc is connect-go on an asynchttp client.
type rpc struct {
	url    string
	client *asynchttp.Client
}

// newRPC starts a grpc-go server with its default settings.
func newRPC(t *testing.T) rpc {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s := grpc.NewServer()
	s.RegisterService(&words, nil)
	go func() { _ = s.Serve(listener) }() // until Stop
	t.Cleanup(s.Stop)
	return rpc{"http://" + listener.Addr().String(), newClient(t, asynchttp.Config{Protocol: asynchttp.HTTP2})}
}

func (r rpc) method(name string) *connect.Client[text, text] {
	return connect.NewClient[text, text](&http.Client{Transport: r.client}, r.url+"/Words/"+name, connect.WithGRPC())
}

func say(value string) *connect.Request[text] { return connect.NewRequest(wrapperspb.String(value)) }

func echoes(t *testing.T, stream *connect.BidiStreamForClient[text, text], value string) {
	t.Helper()
	check(t, stream.Send(wrapperspb.String(value)))
	out, err := stream.Receive()
	check(t, err)
	equal(t, "the echo", out.Value, value)
}

func TestConnectMakesUnaryCalls(t *testing.T) {
	upper, long := newRPC(t).method("Upper"), strings.Repeat("a", 1<<20)
	resp, err := upper.CallUnary(limited(t), say(long))
	check(t, err)
	sameBytes(t, "the answer", []byte(resp.Msg.Value), []byte(strings.ToUpper(long)))
	equal(t, "the trailer", resp.Trailer().Get("X-Seen"), "yes")

	_, err = upper.CallUnary(limited(t), say(""))
	equal(t, "the code", connect.CodeOf(err), connect.CodeInvalidArgument)
}

func TestConnectStreamsFromTheServer(t *testing.T) {
	stream, err := newRPC(t).method("Split").CallServerStream(limited(t), say(strings.Repeat("word ", 1000)))
	check(t, err)
	count := 0
	for ; stream.Receive(); count++ {
		equal(t, "the message", stream.Msg().Value, "word")
	}
	check(t, errors.Join(stream.Err(), stream.Close()))
	equal(t, "the number of messages", count, 1000)
}

func TestConnectStreamsToTheServer(t *testing.T) {
	stream := newRPC(t).method("Join").CallClientStream(limited(t))
	for range 1000 {
		check(t, stream.Send(wrapperspb.String("word")))
	}
	resp, err := stream.CloseAndReceive()
	check(t, err)
	equal(t, "the answer", resp.Msg.Value, strings.Repeat("word", 1000))
}

func TestConnectStreamsBothWays(t *testing.T) {
	echo := newRPC(t).method("Echo")
	stream := echo.CallBidiStream(limited(t))
	for _, word := range []string{"one", "two", "three"} {
		echoes(t, stream, word)
	}
	check(t, stream.CloseRequest())
	_, err := stream.Receive()
	equal(t, "a clean end", errors.Is(err, io.EOF), true)
	check(t, stream.CloseResponse())

	// The server ends this one while the request is still open.
	stream = echo.CallBidiStream(limited(t))
	check(t, stream.Send(wrapperspb.String("stop")))
	_, err = stream.Receive()
	equal(t, "the code", connect.CodeOf(err), connect.CodeAborted)
	check(t, stream.CloseResponse())
}

func TestConnectCancelsAStream(t *testing.T) {
	ctx, cancel := context.WithCancel(limited(t))
	defer cancel()
	stream := newRPC(t).method("Echo").CallBidiStream(ctx)
	echoes(t, stream, "one")
	cancel()
	_, err := stream.Receive()
	equal(t, "the code", connect.CodeOf(err), connect.CodeCanceled)
}

// A default server closes a quiet connection at its fourth PING.
func TestConnectKeepsAQuietStream(t *testing.T) {
	r := newRPC(t)
	stream := r.method("Echo").CallBidiStream(limited(t))
	echoes(t, stream, "before")

	// A request beside it has the client doubt the connection after half of its
	// stall timeout, where it would otherwise wait 10 s.
	const stall = 100 * time.Millisecond
	_, err := send(r.client, asynchttp.Request{
		Method: http.MethodPost, URL: r.url + "/Words/Wait", Header: asynchttp.NewHeader("Content-Type", "application/grpc"),
		Timeouts: asynchttp.Timeouts{Stall: stall},
	})
	equal(t, "the other request stalled", errors.Is(err, asynchttp.ErrStallTimeout), true)
	time.Sleep(10 * stall) // the quiet that is under test

	echoes(t, stream, "after")
	check(t, errors.Join(stream.CloseRequest(), stream.CloseResponse()))
}

func TestConnectReadsTheCodeOfAReset(t *testing.T) {
	// grpc-go resets a stream with CANCEL when its deadline passes. This one is the server's alone.
	stream := newRPC(t).method("Wait").CallBidiStream(t.Context())
	stream.RequestHeader().Set("Grpc-Timeout", "50m")
	check(t, stream.Send(nil))
	_, err := stream.Receive()
	equal(t, "the code for grpc-go's reset", connect.CodeOf(err), connect.CodeCanceled)

	// Go's own server resets with INTERNAL_ERROR, here before the head.
	s := plainHTTP2.serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	_, err = rpc{s.url, newClient(t, s.config)}.method("Upper").CallUnary(limited(t), say("a"))
	equal(t, "the code for net/http's reset", connect.CodeOf(err), connect.CodeInternal)
}
