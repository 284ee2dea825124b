package importer

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/httpfile"
)

// formPart is a field of a multipart form.
type formPart struct {
	name, fileName, contentType string
	content                     httpfile.Chunk
}

// asBrowsersDo keeps a name inside the quotes and the line of a part's header.
var asBrowsersDo = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A")

// multipart returns a form's Content-Type and body. A file stays a reference,
// which mime/multipart has no way to write.
func multipart(parts []formPart) (contentType string, body []httpfile.Chunk) {
	boundary := fmt.Sprintf("form-%.12x", sha256.Sum256(fmt.Append(nil, parts))) // which the parts cannot hold
	var text strings.Builder
	for _, p := range parts {
		fmt.Fprintf(&text, "--%s\r\nContent-Disposition: form-data; name=\"%s\"", boundary, asBrowsersDo.Replace(p.name))
		if p.fileName != "" {
			fmt.Fprintf(&text, `; filename="%s"`, asBrowsersDo.Replace(p.fileName))
		}
		if p.contentType != "" {
			fmt.Fprintf(&text, "\r\nContent-Type: %s", strings.Join(strings.Fields(p.contentType), " "))
		}
		text.WriteString("\r\n\r\n" + p.content.Text)
		if p.content.File != "" {
			body = append(body, httpfile.Chunk{Text: text.String()}, p.content)
			text.Reset()
		}
		text.WriteString("\r\n")
	}
	return "multipart/form-data; boundary=" + boundary, append(body, httpfile.Chunk{Text: text.String() + "--" + boundary + "--\r\n"})
}
