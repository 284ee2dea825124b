package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheLibrarysUsersCompileNoneOfTheCommandsReaders(t *testing.T) {
	const module = "github.com/asynchttp/asynchttp"
	dependencies := func(packages ...string) string {
		output, err := exec.Command("go", append([]string{"list", "-deps"}, packages...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	library, command := dependencies(module, module+"/load", module+"/future", module+"/pool"), dependencies(".")
	for _, reader := range []string{"dop251/goja", "mvdan.cc/sh", "tidwall/gjson", "theory/jsonpath"} {
		if strings.Contains(library, reader) || !strings.Contains(command, reader) {
			t.Errorf("%s belongs to the command, and only to it", reader)
		}
	}
}
