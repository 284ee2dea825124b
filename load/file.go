package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// No run writes a file near these limits. The second bounds what a file can
// make the reader allocate, since "{}," stands for a whole step.
const (
	maxFileBytes  = 128 << 20
	maxFileValues = 400_000
)

// Write writes the result file: JSON, in the result's own Format.
func (r *Result) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// Read reads a result file of at most 128 MiB, and checks that its figures agree
// with each other. The file may have been saved again with CRLF, a byte order
// mark, or as UTF-16.
func Read(r io.Reader) (*Result, error) {
	result, err := decode(r)
	if err != nil {
		return nil, fmt.Errorf("load: %w", err)
	}
	return result, nil
}

// ReadFile is like Read. Its errors, and Merge's about this result, name the path.
func ReadFile(path string) (*Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("load: %w", err)
	}
	defer file.Close()
	result, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("load: %s: %w", printable(path), err)
	}
	result.source = printable(path)
	return result, nil
}

func decode(r io.Reader) (*Result, error) {
	text := transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(text, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFileBytes:
		return nil, errors.New("too large for a result file: over 128 MiB")
	case bytes.Count(data, []byte(",")) > maxFileValues:
		return nil, errors.New("too large for a result file: over 400,000 values")
	}
	if err := checkFormat(data); err != nil {
		return nil, err
	}
	result := new(Result)
	err = json.Unmarshal(data, result)
	if err == nil {
		result.fillFormat1()
		err = result.check()
	}
	if err != nil {
		return nil, fmt.Errorf("damaged result file: %s", tidy(err.Error()))
	}
	return result, nil
}

// fillFormat1 adds to a result of format 1 what follows from the rest of it.
func (r *Result) fillFormat1() {
	if r.Format != 1 {
		return
	}
	r.RateSeconds = r.Seconds
	for i, step := range r.Steps {
		if step.Requests.Failed == 0 {
			r.Steps[i].OKLatency = step.Latency
		}
	}
}

// checkFormat looks at the version alone, since in another any field may differ.
func checkFormat(data []byte) error {
	var file struct {
		Format int `json:"format"`
	}
	data = bytes.TrimSpace(data)
	if len(data) == 0 {
		return errors.New("not a result file: it is empty")
	}
	if data[0] != '{' {
		return errors.New("not a result file: it is not a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&file)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("damaged result file: it is truncated after %d bytes", len(data))
	case malformed:
		return fmt.Errorf("damaged result file: bad JSON at byte %d", syntax.Offset)
	case file.Format > Format:
		return fmt.Errorf("the result file has format %d, and this version reads up to %d: use a newer one", file.Format, Format)
	case file.Format < 1:
		return errors.New("not a result file: it has no format number")
	}
	return nil
}
