package main

import (
	"go/parser"
	"go/token"
	"slices"
	"testing"
)

func TestCheckFile(t *testing.T) {
	tests := []struct {
		name, body string
		want       []string
	}{
		{"an error that is declared and tested", "if err := f(); err != nil {}", nil},
		{"a variable that a case tests", "switch n := f(); {\ncase n > 1:\n}", nil},
		{"a swap", "a[0], a[1] = a[1], a[0]", nil},
		{"two results of one call", "a, err = f()", nil},
		{"the two counters of a loop", "for i, j := 0, 9; i < j; i, j = i+1, j-1 {}", nil},
		{"an assignment in an if", "if c.chose = true; c.isImage() {}", []string{adviceInit}},
		{"a call in an else if", "if a {\n} else if f(); b {}", []string{adviceInit}},
		{"a declaration that is not tested", "if n := f(); ok { g(n) }", []string{adviceInit}},
		{"a declaration that a switch does not use", "switch n := f(); m {}", []string{adviceInit}},
		{"a tuple", "a, b = 1, 2", []string{adviceTuple}},
		{"a tuple in an if", "if a, b := f(), g(); a < b {}", []string{adviceTuple}},
		{"a tuple in a case", "switch {\ncase c:\na, b := 1, 2\n}", []string{adviceTuple}},
		{"two statements on a line", "go func() { f(); g() }()", []string{adviceSharedLine}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, "a.go", "package a\nfunc _() {\n"+test.body+"\n}", 0)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, found := range checkFile(files, file) {
				got = append(got, found.advice)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
