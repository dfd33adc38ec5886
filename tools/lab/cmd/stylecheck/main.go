// Command stylecheck reports Go statements that do more than one thing, which no linter of golangci-lint finds.
// It checks the current folder, and everything below it.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	violations, err := checkTree(".")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	for _, found := range violations {
		fmt.Printf("%s: %s\n", found.position, found.advice)
	}
	if len(violations) > 0 {
		os.Exit(1)
	}
}

func checkTree(root string) ([]violation, error) {
	var violations []violation
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && isIgnoredByGo(entry.Name()) {
			return filepath.SkipDir
		}
		if filepath.Ext(path) != ".go" {
			return nil
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if !ast.IsGenerated(file) {
			violations = append(violations, checkFile(files, file)...)
		}
		return nil
	})
	return violations, err
}

func isIgnoredByGo(folder string) bool {
	return folder == "testdata" || strings.HasPrefix(folder, ".") || strings.HasPrefix(folder, "_")
}
