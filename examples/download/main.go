// Download streams a URL to a file, in constant memory. The file appears, or is
// replaced, only once the whole body is on disk. A transfer that breaks off goes
// on from where it stopped, in this run or the next, unless the server's copy has
// changed. Run one download of a file at a time.
//
//	go run ./examples/download URL FILE
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/asynchttp/asynchttp"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: download URL FILE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	size, err := download(ctx, os.Args[1], os.Args[2])
	stop()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("saved %d bytes to %s\n", size, os.Args[2])
}

func download(ctx context.Context, url, path string) (size int64, err error) {
	// Raw saves the bytes that the server has: a .tar.gz stays compressed.
	client, err := asynchttp.New(asynchttp.Config{BodyMode: asynchttp.Raw, Retry: asynchttp.RetryPolicy{MaxAttempts: 3}})
	if err != nil {
		return 0, err
	}
	defer client.Close()
	part, err := openPart(url, path)
	if err != nil {
		return 0, err
	}

	for furthest := int64(0); ; furthest = part.size {
		err = fetch(ctx, client, url, part)
		if errors.Is(err, errBadRange) {
			if err = part.restart(""); err == nil {
				err = fetch(ctx, client, url, part)
			}
		}
		if err == nil {
			return part.size, part.finish()
		}
		if ctx.Err() != nil || !part.resumable() || part.size <= furthest {
			return 0, errors.Join(err, part.leave())
		}
	}
}

var errBadRange = errors.New("the server's range does not continue the file")

// fetch adds the rest of the body to part.
func fetch(ctx context.Context, client *asynchttp.Client, url string, part *part) error {
	req := &asynchttp.Request{Context: ctx, URL: url}
	if part.resumable() {
		// If-Range asks for the whole body if it has changed.
		req.Header = asynchttp.NewHeader("Range", fmt.Sprintf("bytes=%d-", part.size), "If-Range", part.validator)
	}
	total := int64(-1)
	pending := client.ExecuteWith(req, asynchttp.Handler{
		OnHead: func(resp *asynchttp.Response) error {
			switch resp.StatusCode {
			case http.StatusOK:
				return part.restart(validatorOf(resp.Header))
			case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
				var first, last int64
				_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
				if version := validatorOf(resp.Header); err != nil || first != part.size || version != "" && version != part.validator {
					return errBadRange
				}
				return nil
			}
			return &asynchttp.StatusError{StatusCode: resp.StatusCode}
		},
		OnData: part.write, // a slow disk pauses the download
	})
	// The request follows ctx. The wait does not, so it outlasts the last write.
	_, err := pending.Wait(context.WithoutCancel(ctx))
	if err == nil && total >= 0 && part.size != total {
		return fmt.Errorf("the range ends at %d of %d bytes", part.size, total)
	}
	return err
}

// validatorOf returns what If-Range may say of a response, or "". That must be
// a strong validator (RFC 9110, section 13.1.5).
func validatorOf(header asynchttp.Header) string {
	if tag := header.Get("ETag"); tag != "" {
		if tag[0] != '"' {
			return ""
		}
		return tag
	}
	modified, err := http.ParseTime(header.Get("Last-Modified"))
	sent, _ := http.ParseTime(header.Get("Date"))
	if err != nil || !sent.After(modified) { // it could change again within that second
		return ""
	}
	return header.Get("Last-Modified")
}
