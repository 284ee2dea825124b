package main

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestTheLibrariesUsersCompileNoneOfTheCommandsDependencies(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../..", "../../load").Output()
	if err != nil {
		t.Fatal(err)
	}
	expectIn(t, string(listed), "hdrhistogram")
	if found := regexp.MustCompile(`goja|x/term|cobra|pflag|mvdan|html/template`).Find(listed); found != nil {
		t.Errorf("the library depends on %s", found)
	}
}
