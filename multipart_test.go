package asynchttp_test

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/asynchttp/asynchttp"
)

func multipartRequest(t *testing.T, parts ...asynchttp.Part) *asynchttp.Request {
	t.Helper()
	req := &asynchttp.Request{Body: []byte("old")}
	if err := req.SetMultipart(parts...); err != nil || req.Body != nil {
		t.Fatalf("SetMultipart = %v, and left Body %q", err, req.Body)
	}
	return req
}

// receivedParts reads req's body as a server would.
func receivedParts(t *testing.T, req *asynchttp.Request) (parts []asynchttp.Part) {
	t.Helper()
	body, err := io.ReadAll(iotest.HalfReader(req.BodyReader))
	if err != nil || req.ContentLength != 0 && req.ContentLength != int64(len(body)) {
		t.Fatalf("read %d bytes of %d: %v", len(body), req.ContentLength, err)
	}
	_, params, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	for form := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		part, err := form.NextPart()
		if err == io.EOF {
			return parts
		} else if err != nil {
			t.Fatal(err)
		}
		value, _ := io.ReadAll(part)
		parts = append(parts, asynchttp.Part{
			Name: part.FormName(), Filename: part.FileName(), ContentType: part.Header.Get("Content-Type"), Value: string(value),
		})
	}
}

// seekerOnly hides Len, as a file has none.
type seekerOnly struct{ io.ReadSeeker }

func TestAMultipartBodyReplaysFromWhereItsReadersStood(t *testing.T) {
	file := seekerOnly{strings.NewReader("skip:file")}
	if _, err := file.Seek(5, io.SeekStart); err != nil {
		t.Fatal(err)
	}
	req := multipartRequest(t,
		asynchttp.Part{Name: "field", Value: "one\r\n--two"},
		asynchttp.Part{Name: "file", Filename: "a.bin", Reader: file},
		asynchttp.Part{Name: "again", ContentType: "text/csv", Reader: file},
		asynchttp.Part{Name: "empty", Reader: strings.NewReader("")},
	)
	want := []asynchttp.Part{
		{Name: "field", Value: "one\r\n--two"},
		{Name: "file", Filename: "a.bin", ContentType: "application/octet-stream", Value: "file"},
		{Name: "again", ContentType: "text/csv", Value: "file"},
		{Name: "empty"},
	}
	body := req.BodyReader.(io.ReadSeeker)
	for _, sent := range []int64{0, 10, 240, req.ContentLength} {
		_, _ = io.CopyN(io.Discard, body, sent)
		if at, err := body.Seek(0, io.SeekCurrent); at != sent || err != nil {
			t.Fatalf("offset after %d bytes = %d, %v", sent, at, err)
		}
		_, _ = body.Seek(0, io.SeekStart)
		if got := receivedParts(t, req); !slices.Equal(got, want) {
			t.Fatalf("replay after %d bytes = %+v", sent, got)
		}
		_, _ = body.Seek(0, io.SeekStart)
	}
	if _, err := body.Seek(1, io.SeekStart); err == nil {
		t.Error("a seek into the middle succeeded")
	}
}

func TestAMultipartBodyPromisesOnlyWhatItsPartsCan(t *testing.T) {
	pipe, feed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	_, _ = feed.WriteString("abc")
	feed.Close()
	for name, c := range map[string]struct {
		part         asynchttp.Part
		sized, seeks bool
	}{
		"seeker":         {asynchttp.Part{Reader: seekerOnly{strings.NewReader("abc")}}, true, true},
		"unsized seeker": {asynchttp.Part{Reader: strings.NewReader("abc"), Size: -1}, false, true},
		"buffer":         {asynchttp.Part{Reader: bytes.NewBufferString("abc")}, true, false},
		"sized stream":   {asynchttp.Part{Reader: iotest.DataErrReader(strings.NewReader("abc")), Size: 3}, true, false},
		"pipe":           {asynchttp.Part{Reader: pipe}, false, false},
	} {
		c.part.Name = name
		req := multipartRequest(t, c.part)
		_, err := req.BodyReader.(io.Seeker).Seek(0, io.SeekCurrent)
		if (req.ContentLength > 0) != c.sized || (err == nil) != c.seeks {
			t.Errorf("%s: ContentLength = %d, Seek = %v", name, req.ContentLength, err)
		}
		if got := receivedParts(t, req); !slices.Equal(got, []asynchttp.Part{{Name: name, Value: "abc"}}) {
			t.Errorf("%s: parts = %+v", name, got)
		}
	}
}

func TestPartNamesStayText(t *testing.T) {
	for given, want := range map[string]string{
		`a"; filename="b`: `a"; filename="b`,
		`";x\"`:           `";x\"`,
		"résumé 1.txt":    "résumé 1.txt",
		"a\r\nX: y\x00":   "a%0D%0AX: y%00",
	} {
		got := receivedParts(t, multipartRequest(t, asynchttp.Part{Name: given}, asynchttp.Part{Name: "f", Filename: given}))
		if got[0] != (asynchttp.Part{Name: want}) || !strings.HasSuffix(want, got[1].Filename) || got[1].Filename == "" {
			t.Errorf("%q arrived as %+v", given, got)
		}
	}
}

func TestAPartOfTheWrongSizeOrThatFailsFailsTheBody(t *testing.T) {
	cause := errors.New("disk")
	for part, want := range map[asynchttp.Part]error{
		{Name: "short", Reader: strings.NewReader("abc"), Size: 4}: asynchttp.ErrInvalidRequest,
		{Name: "long", Reader: strings.NewReader("abc"), Size: 2}:  asynchttp.ErrInvalidRequest,
		{Name: "broken", Reader: iotest.ErrReader(cause)}:          cause,
	} {
		if _, err := io.ReadAll(multipartRequest(t, part).BodyReader); !errors.Is(err, want) {
			t.Errorf("%s: error = %v", part.Name, err)
		}
	}
}

type countedPart struct {
	io.Reader
	closes int
}

func (c *countedPart) Close() error { c.closes++; return io.ErrClosedPipe }

func TestPartsAreClosedOnceWithTheBody(t *testing.T) {
	first, second := &countedPart{Reader: strings.NewReader("a")}, &countedPart{Reader: strings.NewReader("b")}
	req := multipartRequest(t, asynchttp.Part{Name: "a", Reader: first}, asynchttp.Part{Name: "b", Reader: second})
	if receivedParts(t, req); first.closes != 0 {
		t.Error("a part was closed before the body")
	}
	body := req.BodyReader.(io.Closer)
	if err := errors.Join(body.Close(), body.Close()); !errors.Is(err, io.ErrClosedPipe) || first.closes != 1 || second.closes != 1 {
		t.Errorf("Close = %v, after %d and %d closes", err, first.closes, second.closes)
	}
}

func TestABadPartIsRefusedAndTheOthersAreClosed(t *testing.T) {
	for _, bad := range []asynchttp.Part{
		{Value: "nameless"},
		{Name: "both", Value: "a", Reader: strings.NewReader("b")},
		{Name: "type", ContentType: "text/plain\r\nX: y"},
	} {
		var req asynchttp.Request
		other := new(countedPart)
		err := req.SetMultipart(bad, asynchttp.Part{Name: "other", Reader: other})
		if !errors.Is(err, asynchttp.ErrInvalidRequest) || other.closes != 1 || req.BodyReader != nil || req.Header.Get("Content-Type") != "" {
			t.Errorf("%+v: error %v, %d closes, request %+v", bad, err, other.closes, req)
		}
	}
}
