package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/asynchttp/asynchttp"
)

// spansOf sends req under a parent span, and returns the spans of its attempts.
func spansOf(t *testing.T, req *asynchttp.Request) tracetest.SpanStubs {
	exporter := tracetest.NewInMemoryExporter()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)).Tracer("test")
	client, err := asynchttp.New(asynchttp.Config{Retry: asynchttp.RetryPolicy{MaxAttempts: 2, BaseDelay: time.Millisecond}, Hooks: tracing(tracer)})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, parent := tracer.Start(t.Context(), "parent")
	defer parent.End()
	_, _ = client.Do(ctx, req) // the spans tell the outcome
	for _, span := range exporter.GetSpans() {
		if span.Parent.SpanID() != parent.SpanContext().SpanID() || span.SpanKind != trace.SpanKindClient {
			t.Errorf("a span of kind %v has the parent %v", span.SpanKind, span.Parent.SpanID())
		}
	}
	return exporter.GetSpans()
}

// expect compares each span's name, status and attributes. In want, PORT is that of addr.
func expect(t *testing.T, spans tracetest.SpanStubs, addr net.Addr, want ...string) {
	t.Helper()
	var got []string
	for _, span := range spans {
		attributes := attribute.NewSet(span.Attributes...)
		got = append(got, fmt.Sprint(span.Name, " ", span.Status.Code, " ", attributes.Encoded(attribute.DefaultEncoder())))
	}
	wanted := strings.ReplaceAll(strings.Join(want, "\n"), "PORT", fmt.Sprint(addr.(*net.TCPAddr).Port))
	if strings.Join(got, "\n") != wanted {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), wanted)
	}
}

const where = "server.address=127.0.0.1,server.port=PORT,url.full=http://127.0.0.1:PORT/"

func TestEachAttemptHasASpanThatItsServerIsToldOf(t *testing.T) {
	parents := make(chan string, 3)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/moved")
		w.WriteHeader([]int{503, 302, 200}[len(parents)])
		parents <- r.Header.Get("Traceparent")
	}))
	defer server.Close()
	spans := spansOf(t, &asynchttp.Request{URL: strings.Replace(server.URL, "//", "//me:secret@", 1) + "?key=secret"})
	expect(t, spans, server.Listener.Addr(),
		"GET Error error.type=503,http.request.method=GET,http.response.status_code=503,"+where,
		"GET Unset http.request.method=GET,http.request.resend_count=1,http.response.status_code=302,"+where,
		"GET Unset http.request.method=GET,http.request.resend_count=2,http.response.status_code=200,"+where+"moved")
	for _, span := range spans {
		if got, want := <-parents, fmt.Sprintf("00-%s-%s-01", span.SpanContext.TraceID(), span.SpanContext.SpanID()); got != want {
			t.Errorf("traceparent = %q, want %q", got, want)
		}
	}
}

func TestAFailedConnectHasASpan(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	const method = "HTTP Error error.type=connect,http.request.method=_OTHER,http.request.method_original=PURGE,"
	expect(t, spansOf(t, &asynchttp.Request{Method: "PURGE", URL: server.URL}), server.Listener.Addr(),
		method+where, method+"http.request.resend_count=1,"+where)
}

func TestACancelledAttemptIsNoError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	expect(t, spansOf(t, &asynchttp.Request{Context: ctx, URL: server.URL}), server.Listener.Addr(), "GET Unset http.request.method=GET,"+where)
}
