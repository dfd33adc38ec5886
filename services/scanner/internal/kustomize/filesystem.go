package kustomize

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// In a planFS, the path of a folder or a file is one of these prefixes followed by its number.
const (
	folderPrefix = "/k"
	filePrefix   = "/f"
)

// planFS is the read-only file system that kustomize builds from. It holds /kN/kustomization.yaml for each folder of
// a plan and /fN for each file, and nothing else. A build needs only CleanedAbs and ReadFile.
type planFS struct {
	folders []*folder
	files   []*virtualFile
	options renderOptions
}

var _ filesys.FileSystem = planFS{}

// parseNumber returns the number that follows prefix in name, and whether it is a valid index below count.
func parseNumber(name, prefix string, count int) (int, bool) {
	digits, hasPrefix := strings.CutPrefix(name, prefix)
	number, err := strconv.Atoi(digits)
	return number, hasPrefix && err == nil && number >= 0 && number < count
}

// CleanedAbs splits a path into a folder and a file name. The file name is empty if the path is a folder.
func (p planFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = path.Clean(name)
	if p.IsDir(name) {
		return filesys.ConfirmedDir(name), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
}

// ReadFile renders a file or a folder's kustomization.
func (p planFS) ReadFile(name string) ([]byte, error) {
	name = path.Clean(name)
	if number, isFile := parseNumber(name, filePrefix, len(p.files)); isFile {
		return p.files[number].render(p.options), nil
	}
	number, isInFolder := parseNumber(path.Dir(name), folderPrefix, len(p.folders))
	if isInFolder && path.Base(name) == "kustomization.yaml" {
		return p.folders[number].render(p.options), nil
	}
	return nil, fs.ErrNotExist
}

// IsDir reports whether a path is one of the plan's folders.
func (p planFS) IsDir(name string) bool {
	_, isFolder := parseNumber(path.Clean(name), folderPrefix, len(p.folders))
	return isFolder
}

// Exists reports whether a path is a folder or a readable file.
func (p planFS) Exists(name string) bool {
	_, err := p.ReadFile(name)
	return err == nil || p.IsDir(name)
}

var errNotAllowed = errors.New("a build may only read whole files that its kustomizations name")

func notAllowed(operation, name string) error {
	return &fs.PathError{Op: operation, Path: name, Err: errNotAllowed}
}

// A build must never call the remaining methods of filesys.FileSystem, so they all fail.

func (planFS) Create(name string) (filesys.File, error)    { return nil, notAllowed("create", name) }
func (planFS) Open(name string) (filesys.File, error)      { return nil, notAllowed("open", name) }
func (planFS) ReadDir(name string) ([]string, error)       { return nil, notAllowed("readdir", name) }
func (planFS) Glob(pattern string) ([]string, error)       { return nil, notAllowed("glob", pattern) }
func (planFS) Walk(name string, _ filepath.WalkFunc) error { return notAllowed("walk", name) }
func (planFS) Mkdir(name string) error                     { return notAllowed("mkdir", name) }
func (planFS) MkdirAll(name string) error                  { return notAllowed("mkdir", name) }
func (planFS) RemoveAll(name string) error                 { return notAllowed("remove", name) }
func (planFS) WriteFile(name string, _ []byte) error       { return notAllowed("write", name) }
