package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/future"
)

// tracing returns hooks that make a client span for each attempt, as the semantic
// conventions for HTTP ask, and send its traceparent. Interceptors do not see
// RoundTrip, so for that wrap the client in otelhttp.NewTransport.
func tracing(tracer trace.Tracer) asynchttp.Hooks {
	return asynchttp.Hooks{
		Interceptors: []asynchttp.Interceptor{
			func(req *asynchttp.Request, next func(*asynchttp.Request) *future.Future[*asynchttp.Response]) *future.Future[*asynchttp.Response] {
				req.Context = context.WithValue(req.Context, attemptsKey{}, &attempts{tracer: tracer})
				return next(req)
			},
		},
		BeforeSend: func(out *asynchttp.Outgoing) error {
			if a, traced := out.Context.Value(attemptsKey{}).(*attempts); traced {
				a.start(out.Context, out.Method, out.URL, time.Now())
				fields := propagation.MapCarrier{}
				propagation.TraceContext{}.Inject(trace.ContextWithSpan(out.Context, a.span), fields)
				for name, value := range fields {
					out.Header.Set(name, value)
				}
			}
			return nil
		},
		ObserveAttempt: func(o asynchttp.Outcome) {
			if a, traced := o.Context.Value(attemptsKey{}).(*attempts); traced {
				a.end(o)
			}
		},
	}
}

type attemptsKey struct{}

// attempts belongs to one request, whose hooks never overlap.
type attempts struct {
	tracer trace.Tracer
	span   trace.Span // nil between attempts
	ended  int
}

var knownMethods = []string{"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH", "QUERY"}

func (a *attempts) start(ctx context.Context, method, address string, at time.Time) {
	name, attributes := method, []attribute.KeyValue{semconv.HTTPRequestMethodKey.String(method)}
	if !slices.Contains(knownMethods, method) {
		name, attributes = "HTTP", []attribute.KeyValue{semconv.HTTPRequestMethodOther, semconv.HTTPRequestMethodOriginal(method)}
	}
	if a.ended > 0 {
		attributes = append(attributes, semconv.HTTPRequestResendCount(a.ended))
	}
	if u, err := url.Parse(address); err == nil {
		u.RawQuery = "" // it may hold a secret
		attributes = append(attributes, semconv.URLFull(u.String()), semconv.ServerAddress(u.Hostname()), semconv.ServerPort(portOf(u)))
	}
	_, a.span = a.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(at), trace.WithAttributes(attributes...))
}

func portOf(u *url.URL) int {
	if port, err := strconv.Atoi(u.Port()); err == nil {
		return port
	}
	if u.Scheme == "https" {
		return 443
	}
	return 80
}

func (a *attempts) end(o asynchttp.Outcome) {
	if a.span == nil { // it got no connection, so BeforeSend has not seen it
		a.start(o.Context, o.Method, o.URL, time.Now().Add(-o.Timing.Total))
	}
	if o.StatusCode != 0 {
		a.span.SetAttributes(semconv.HTTPResponseStatusCode(o.StatusCode))
	}
	switch failure, failed := errors.AsType[*asynchttp.Error](o.Err); {
	case errors.Is(o.Err, context.Canceled): // the caller's own choice is no error
	case failed:
		a.span.SetAttributes(semconv.ErrorTypeKey.String(errorType(failure)))
		a.span.SetStatus(codes.Error, failure.Error())
	case o.StatusCode >= http.StatusBadRequest:
		a.span.SetAttributes(semconv.ErrorTypeKey.String(strconv.Itoa(o.StatusCode)))
		a.span.SetStatus(codes.Error, "")
	}
	a.span.End()
	a.span, a.ended = nil, a.ended+1
}

// errorType has few values, so that a backend can group by it.
func errorType(failure *asynchttp.Error) string {
	if failure.Timeout() {
		return "timeout"
	}
	return failure.Phase.String()
}
