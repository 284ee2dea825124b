package location

import "strings"

// Where a byte needs attention in a target. These are the WHATWG URL standard's sets.
const (
	inPath = 1 << iota
	inQuery
)

var unsafeBytes = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c <= ' ' || c >= 0x7f || strings.ContainsRune(`"<>`, rune(c)):
			table[c] = inPath | inQuery
		case strings.ContainsRune("`{}^\\%?", rune(c)):
			table[c] = inPath
		}
	}
	return table
}()

// percentEncode encodes what cannot stand in a path and query, and leaves
// escapes that are there. It returns target itself if that is all.
func percentEncode(target string) string {
	const hex = "0123456789ABCDEF"
	var encoded []byte
	copied, part := 0, uint8(inPath)
	for i := safeRun(target, part); i < len(target); i += 1 + safeRun(target[i+1:], part) {
		switch c := target[i]; {
		case c == '?':
			part = inQuery
		case c == '%' && i+2 < len(target) && isHex(target[i+1]) && isHex(target[i+2]):
		default:
			encoded = append(append(encoded, target[copied:i]...), '%', hex[c>>4], hex[c&15])
			copied = i + 1
		}
	}
	if encoded == nil {
		return target
	}
	return string(append(encoded, target[copied:]...))
}

// safeRun returns how many bytes at the start of s need no attention in that part
// of a target. Signed URLs run to kilobytes, so it has one branch for eight bytes.
func safeRun(s string, part uint8) int {
	t, rest := &unsafeBytes, s
	for len(rest) >= 8 && (t[rest[0]]|t[rest[1]]|t[rest[2]]|t[rest[3]]|t[rest[4]]|t[rest[5]]|t[rest[6]]|t[rest[7]])&part == 0 {
		rest = rest[8:]
	}
	for rest != "" && t[rest[0]]&part == 0 {
		rest = rest[1:]
	}
	return len(s) - len(rest)
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }
