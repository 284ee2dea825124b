package script

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"strings"

	"github.com/dop251/goja"
	"golang.org/x/text/encoding/charmap"
)

// helpers returns what scripts sign requests, read tokens and make up values with.
func (e *engine) helpers() members {
	btoa := e.native(func(args arguments) goja.Value {
		return e.vm.ToValue(base64.StdEncoding.EncodeToString(e.decode(toLatin1, args)))
	})
	atob := e.native(func(args arguments) goja.Value {
		text, _ := charmap.ISO8859_1.NewDecoder().Bytes(e.decode(fromBase64, args)) // every byte is a character
		return e.vm.ToValue(string(text))
	})
	return members{"crypto": e.crypto(), "btoa": btoa, "atob": atob, "Window": e.object(members{"btoa": btoa, "atob": atob})}
}

// addGenerators defines $uuid, $random.integer(1, 10) and the like, as requests have them.
func (e *engine) addGenerators() {
	generate := func(reference string, numeric bool) goja.Value {
		text, err := e.call.Request.Generate(reference)
		if err != nil {
			panic(e.vm.NewTypeError("%s %s", reference, err.Error()))
		}
		if numeric {
			return e.vm.ToValue(text).ToNumber()
		}
		return e.vm.ToValue(text)
	}
	for name, numeric := range map[string]bool{"$uuid": false, "$isoTimestamp": false, "$timestamp": true, "$randomInt": true} {
		e.getter(e.globals.builtin, name, func() goja.Value { return generate(name, numeric) })
	}
	random := e.vm.NewObject()
	for _, name := range []string{"uuid", "email"} {
		e.getter(random, name, func() goja.Value { return generate("$random."+name, false) })
	}
	for name, numeric := range map[string]bool{"integer": true, "float": true, "alphabetic": false, "alphanumeric": false, "hexadecimal": false} {
		must(random.Set(name, e.native(func(args arguments) goja.Value {
			return generate("$random."+name+"("+e.array(args.Arguments).String()+")", numeric)
		})))
	}
	must(e.globals.builtin.Set("$random", random))
}

// decoder turns a script's string into bytes.
type decoder func(string) ([]byte, error)

var decoders = map[string]decoder{
	"Text":   func(text string) ([]byte, error) { return []byte(text), nil },
	"Hex":    hex.DecodeString,
	"Base64": fromBase64,
}

var toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

// fromBase64 takes both alphabets, with or without padding, as a JWT's parts need.
func fromBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(toStandardBase64.Replace(text))
}

func toLatin1(text string) ([]byte, error) { return charmap.ISO8859_1.NewEncoder().Bytes([]byte(text)) }

func (e *engine) decode(decode decoder, args arguments) []byte {
	if !goja.IsString(args.Argument(0)) { // a missing secret must not sign as "null"
		panic(e.vm.NewTypeError("expected a string, not %s", args.Argument(0).String()))
	}
	content, err := decode(args.Argument(0).String())
	if err != nil {
		panic(e.vm.NewTypeError("%s", err.Error()))
	}
	return content
}

var hashes = map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}

// crypto serves crypto.hmac.sha256().withTextSecret(key).updateWithText(body).digest().toHex().
func (e *engine) crypto() *goja.Object {
	plain, keyed := members{}, members{}
	for name, newHash := range hashes {
		plain[name] = e.native(func(arguments) goja.Value { return e.hasher(newHash()) })
		keyed[name] = e.native(func(arguments) goja.Value {
			secrets := members{}
			for form, decode := range decoders {
				secrets["with"+form+"Secret"] = e.native(func(args arguments) goja.Value { return e.hasher(hmac.New(newHash, e.decode(decode, args))) })
			}
			return e.object(secrets)
		})
	}
	plain["hmac"] = e.object(keyed)
	return e.object(plain)
}

func (e *engine) hasher(state hash.Hash) *goja.Object {
	methods := members{"digest": e.native(func(arguments) goja.Value {
		sum := state.Sum(nil)
		return e.object(members{
			"toHex": e.text(func() string { return hex.EncodeToString(sum) }),
			"toBase64": e.native(func(args arguments) goja.Value {
				if urlSafe := args.Argument(0).ToBoolean(); urlSafe {
					return e.vm.ToValue(base64.URLEncoding.EncodeToString(sum))
				}
				return e.vm.ToValue(base64.StdEncoding.EncodeToString(sum))
			}),
		})
	})}
	for form, decode := range decoders {
		methods["updateWith"+form] = e.native(func(args arguments) goja.Value {
			state.Write(e.decode(decode, args))
			return args.This
		})
	}
	return e.object(methods)
}
