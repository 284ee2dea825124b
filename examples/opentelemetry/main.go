// Opentelemetry fetches some URLs, and prints a span for each attempt. It is a
// module of its own, so that the library does not depend on OpenTelemetry.
//
//	go run -C examples/opentelemetry . URL...
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/asynchttp/asynchttp"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: opentelemetry URL...")
	}
	if err := fetch(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func fetch(ctx context.Context, urls []string) (err error) {
	exporter, err := stdouttrace.New(stdouttrace.WithPrettyPrint())
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	defer func() { err = errors.Join(err, provider.Shutdown(context.Background())) }()
	tracer := provider.Tracer("github.com/asynchttp/asynchttp/examples/opentelemetry")

	client, err := asynchttp.New(asynchttp.Config{Retry: asynchttp.RetryPolicy{MaxAttempts: 3}, Hooks: tracing(tracer)})
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, span := tracer.Start(ctx, "fetch")
	defer span.End()
	for _, url := range urls {
		_, failure := client.Do(ctx, &asynchttp.Request{URL: url})
		err = errors.Join(err, failure)
	}
	return err
}
