// Package helmindex reads the wanted charts out of a Helm repository's index,
// without holding the index in memory.
package helmindex

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

const (
	// maxParsed is the most YAML that is parsed at once, which takes some 20 times its size in memory.
	maxParsed = 32 << 20
	// batchSize is how much of the wanted charts is gathered before it is parsed.
	batchSize = 1 << 20
	// keptSize is how much is kept in case the index turns out to need a full parse.
	keptSize = 4 << 20
)

var (
	errNotIndex = errors.New("not a chart index")
	// errLayout means that streaming gave up, and a full parse must decide.
	errLayout = errors.New("unusual layout")
)

// Charts holds a catalog for each wanted chart that the index lists.
type Charts map[string]*pawlv1.Catalog

// Read streams an index in YAML or JSON, compressed or not. If a large one turns
// out not to be in the usual layout, reopen is called for a second copy.
func Read(body io.Reader, wanted []string, reopen func() (io.Reader, error)) (Charts, error) {
	plain, err := decompress(body)
	if err != nil {
		return nil, err
	}
	kept := &prefix{}
	stream := bufio.NewReaderSize(io.TeeReader(plain, kept), 64<<10)
	first, err := firstByte(stream)
	var charts Charts
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%w: the reply is empty", errNotIndex)
	case err != nil:
		return nil, err
	case first == '<':
		return nil, fmt.Errorf("%w: the reply is an HTML page, perhaps one that asks to sign in", errNotIndex)
	case first == '{':
		charts, err = streamJSON(stream, wanted)
	default:
		charts, err = streamYAML(stream, wanted, batchSize)
	}
	if !errors.Is(err, errLayout) {
		return charts, err
	}
	if !kept.overflowed {
		return parseWhole(io.MultiReader(&kept.Buffer, plain), wanted)
	}
	body, err = reopen()
	if err != nil {
		return nil, err
	}
	plain, err = decompress(body)
	if err != nil {
		return nil, err
	}
	return parseWhole(plain, wanted)
}

// decompress also serves hosts that store index.yaml gzipped and do not say so.
func decompress(body io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(body)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return sizelimit.Reader(buffered, "the index", sizelimit.Index), nil
	}
	unzipped, err := gzip.NewReader(buffered)
	return sizelimit.Reader(unzipped, "the index", sizelimit.Index), err
}

// firstByte drops a byte order mark, and looks past white space without dropping it.
func firstByte(stream *bufio.Reader) (byte, error) {
	if mark, _ := stream.Peek(3); string(mark) == "\ufeff" {
		_, _ = stream.Discard(len(mark))
	}
	start, err := stream.Peek(512)
	start = bytes.TrimSpace(start)
	if len(start) > 0 && (err == nil || errors.Is(err, io.EOF)) {
		return start[0], nil
	}
	return ' ', err
}

// prefix keeps what is written to it, until that is too much.
type prefix struct {
	bytes.Buffer
	overflowed bool
}

func (p *prefix) Write(data []byte) (int, error) {
	p.overflowed = p.overflowed || p.Len()+len(data) > keptSize
	if p.overflowed {
		p.Buffer = bytes.Buffer{}
		return len(data), nil
	}
	return p.Buffer.Write(data)
}
