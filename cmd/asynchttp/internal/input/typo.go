package input

import "strings"

// Misspelt returns the one of names that word is most likely a slip for, or "".
// A slip changes the case or the separators, and one letter; in a long name, two.
func Misspelt(word string, names ...string) string {
	word = bareLetters(word)
	for _, name := range names {
		letters, edits := bareLetters(name), 1
		if len(letters) > 5 {
			edits = 2
		}
		if withinEdits(word, letters, edits) {
			return name
		}
	}
	return ""
}

var separators = strings.NewReplacer("-", "", "_", "")

func bareLetters(word string) string { return separators.Replace(strings.ToLower(word)) }

// withinEdits reports whether at most n edits turn a into b. An edit adds, drops
// or changes a letter, or swaps two neighbours.
func withinEdits(a, b string, n int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || n == 0 {
		return len(a)+len(b) <= n
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinEdits(a[1:], b, n-1) || withinEdits(a, b[1:], n-1) || withinEdits(a[1:], b[1:], n-1) ||
		swapped && withinEdits(a[2:], b[2:], n-1)
}
