package asynchttp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// statusErrorBody is how much of a body a StatusError keeps.
const statusErrorBody = 1 << 10

// StatusError is a response whose status is not 2xx, as [Response.Err] gives it.
type StatusError struct {
	StatusCode int
	Body       []byte // a copy of the first KiB; not in the message, since it may hold a secret
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("asynchttp: status %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
}

// Err returns nil for a 2xx, and otherwise a [*StatusError].
func (r *Response) Err() error {
	if r.StatusCode/100 == 2 {
		return nil
	}
	return &StatusError{StatusCode: r.StatusCode, Body: bytes.Clone(r.Body[:min(len(r.Body), statusErrorBody)])}
}

// JSON returns the error of [Response.Err], or else decodes the body into a
// value as [json.Unmarshal] does. An empty body is an error.
func (r *Response) JSON(into any) error {
	if err := r.Err(); err != nil {
		return err
	}
	if err := json.Unmarshal(r.Body, into); err != nil {
		return fmt.Errorf("asynchttp: decoding a body of %d bytes as JSON: %w", len(r.Body), err)
	}
	return nil
}
