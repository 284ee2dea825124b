package httpfile

import (
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// Both editors encode "Basic user password" and "Basic user:password", and
// answer a challenge for "Digest user password".
var (
	plainBasic = regexp.MustCompile(`^(?i:Basic)\s+(?:([^\s:]+)\s+|([^\s:]*):)`)
	editorAuth = regexp.MustCompile(`^(?i:Digest|AWS|COGNITO)\s+[^\s=]+\s`)
)

func (c *compiler) compileHeader(r *request) error {
	for _, f := range r.header {
		if input.HasField(c.Header, f.name) || strings.EqualFold(f.name, "Content-Length") { // a pasted length rarely fits
			continue
		}
		pieces, err := c.expand(nil, f.value, written)
		if err != nil {
			return err
		}
		compiled, text := fieldTemplate{name: f.name, written: f.value.Text}, fixedText(pieces)
		if strings.EqualFold(f.name, "Authorization") {
			if editorAuth.MatchString(text) {
				return f.value.Errorf("this kind of authorization is not supported; Basic and ready-made values are")
			}
			compiled.basic = rewriteBasic(pieces)
		}
		if compiled.value, err = c.assemble(pieces, plainPlace{headerValue}); err != nil {
			return err
		}
		if err := (input.Field{Name: f.name, Value: text}).Check(); err != nil {
			return f.value.Errorf("%w", err)
		}
		c.step.header = append(c.step.header, compiled)
	}
	return c.compileHeaderFlags()
}

func (c *compiler) compileHeaderFlags() error {
	for _, f := range c.Header {
		pieces, err := c.expand(nil, input.Line{Position: input.Position{File: "-H"}, Text: f.Value}, written)
		if err != nil {
			return err
		}
		compiled := fieldTemplate{name: f.Name, written: f.Value}
		if compiled.value, err = c.assemble(pieces, plainPlace{headerValue}); err != nil {
			return err
		}
		c.step.header = append(c.step.header, compiled)
	}
	return nil
}

// rewriteBasic turns "Basic user password" into "user:password", and reports
// whether it did. It looks for the separator in the header's own text before it
// looks inside variables, so that a value may hold spaces.
func rewriteBasic(pieces []piece) bool {
	for last := written; last <= given; last++ {
		if match := plainBasic.FindStringSubmatchIndex(textUpTo(last, pieces)); match != nil {
			keepCredentials(pieces, last, match)
			return true
		}
	}
	return false
}

// keepCredentials cuts pieces down to what plainBasic matched in their textUpTo last.
func keepCredentials(pieces []piece, last origin, match []int) {
	userStart, userEnd, passwordStart := max(match[2], match[4]), max(match[3], match[5]), match[1]
	at := 0
	for i, p := range pieces {
		if p.origin > last {
			at += len(standIn)
			continue
		}
		var kept []byte
		for _, c := range []byte(p.text) {
			if at == userEnd {
				kept = append(kept, ':')
			} else if at >= passwordStart || userStart <= at && at < userEnd {
				kept = append(kept, c)
			}
			at++
		}
		pieces[i].text = string(kept)
	}
}

func basicAuthorization(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}
