package bare

import (
	"bufio"
	"strings"

	"github.com/go-git/go-billy/v5"
)

// indexBufferingFS is a file system that buffers reads of pack indexes. go-git reads each index from start to end,
// four bytes at a time, which would otherwise be one system call for each read.
type indexBufferingFS struct{ billy.Filesystem }

func (f indexBufferingFS) Open(name string) (billy.File, error) {
	file, err := f.Filesystem.Open(name)
	if err != nil || !strings.HasSuffix(name, ".idx") {
		return file, err
	}
	return bufferedFile{File: file, reader: bufio.NewReader(file)}, nil
}

type bufferedFile struct {
	billy.File
	reader *bufio.Reader
}

func (f bufferedFile) Read(p []byte) (int, error) { return f.reader.Read(p) }
