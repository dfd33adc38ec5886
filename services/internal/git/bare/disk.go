package bare

import (
	"bufio"
	"strings"

	"github.com/go-git/go-billy/v5"
)

// disk buffers the indexes of packs. go-git reads each from start to end, four bytes to a system call.
type disk struct{ billy.Filesystem }

func (d disk) Open(name string) (billy.File, error) {
	file, err := d.Filesystem.Open(name)
	if err != nil || !strings.HasSuffix(name, ".idx") {
		return file, err
	}
	return bufferedFile{file, bufio.NewReader(file)}, nil
}

type bufferedFile struct {
	billy.File
	reader *bufio.Reader
}

func (f bufferedFile) Read(p []byte) (int, error) { return f.reader.Read(p) }
