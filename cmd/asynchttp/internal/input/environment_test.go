package input

import (
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const (
	sampleEnvironments = "{\n\"$shared\": {\"v\": 2, \"host\": \"shared\"}, // for all\n\"dev\": {\n\"host\": \"http://é\",\n\"key\": \"\",\n},\n\"prod\": {}\n}\n"
	sampleDotenv       = "# keys\nexport A = pa$SWORD#1 # mine\nB=\"x\\n\\\"y\\\" # z\"\nC='a\\nb'\nD=\nE= # none\nF=#f00\n"
)

func TestThePrivateEnvironmentOverridesThePublicAndBothTheShared(t *testing.T) {
	for name, content := range spellings(sampleEnvironments) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, publicEnvironments), content)
		write(t, filepath.Join(dir, privateEnvironments), "\n{\"dev\":\n{\"key\":\n{\"id\": 1}}}")
		all, err := ReadEnvironments(new(Files), filepath.Join(dir, "a.http"))
		if err != nil {
			t.Fatal(name, err)
		}
		dev, _ := all.Choose("dev")
		if got := fmt.Sprintln(dev["v"].Text, dev["host"].Text, dev["host"].Private, dev["key"].Text, dev["key"].Private, dev["key"].Line.Line); got != "2 http://é false {\"id\": 1} true 4\n" {
			t.Errorf("%s: got %s", name, got)
		}
		if _, err := all.Choose("test"); err == nil || !strings.Contains(err.Error(), `["dev" "prod"]`) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func addEnvironments(text Text, _ *Files) (Environments, error) {
	all := Environments{}
	return all, all.add(text, false)
}

func dotenv(text Text, _ *Files) (map[string]string, error) { return ReadDotenv(text) }

func TestDotenvValuesAreTakenAsWritten(t *testing.T) {
	expectAlike(t, sampleDotenv, `map["A":"pa$SWORD#1" "B":"x\n\"y\" # z" "C":"a\\nb" "D":"" "E":"" "F":"#f00"]`, dotenv)
}

func TestBadEnvironmentsNameTheirLine(t *testing.T) {
	expectErrors(t, addEnvironments, map[string]string{
		"{\n\"dev\": {\n\"a\": \"secret\" \"b\": 1}}": "f:3: the JSON is malformed",
		"{\n\"host\": \"secret\"}":                    "f:2: expected environments",
		"[{}]":                                        "f:1: expected environments",
	})
	expectErrors(t, dotenv, map[string]string{"A=1\nsecret\n": "f:2: expected NAME=value", "\nA=\"secret\n": "f:2: expected NAME=value"})
}

func FuzzEnvironments(f *testing.F) {
	f.Add(sampleEnvironments)
	f.Add(sampleDotenv)
	f.Fuzz(func(t *testing.T, content string) {
		_ = Foreign(Text{"f", content})
		if _, err := addEnvironments(Text{"f", content}, nil); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Fatalf("the error has no line: %v", err)
		}
		values, _ := ReadDotenv(Text{"f", content})
		var again strings.Builder
		for name, value := range values {
			if quoted := strconv.Quote(value); strings.Contains(quoted, `\`) {
				delete(values, name)
			} else {
				fmt.Fprintf(&again, "%s=%s\n", name, quoted)
			}
		}
		if got, err := ReadDotenv(Text{"f", again.String()}); err != nil || !maps.Equal(got, values) {
			t.Fatalf("written again, %q became %q, %v", values, got, err)
		}
	})
}
