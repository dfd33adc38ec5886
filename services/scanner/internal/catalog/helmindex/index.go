// Package helmindex reads the wanted charts out of a Helm repository's index, without holding the index in memory.
//
// An index in JSON, or in YAML as Helm writes it, is streamed, and only the wanted charts' entries are parsed. An
// index in any other layout is parsed whole, within a smaller size limit.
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
	// maxParsedBytes is the most YAML that is parsed at once. Parsing takes about 20 times that much memory.
	maxParsedBytes = 32 << 20
	// defaultBatchBytes is how much of the wanted charts' YAML is collected before it is parsed.
	defaultBatchBytes = 1 << 20
	// maxReplayBytes is how much of the stream is kept, in case the index turns out to need parsing whole.
	maxReplayBytes = 4 << 20
	// readBufferBytes is the size of the stream's buffer.
	readBufferBytes = 64 << 10
)

var gzipMagic = []byte{0x1f, 0x8b}

var (
	errNotIndex = errors.New("not a chart index")
	// errUnusualLayout means that the index cannot be streamed, and has to be parsed whole.
	errUnusualLayout = errors.New("unusual layout")
)

// Charts holds a catalog for each wanted chart that the index lists.
type Charts map[string]*pawlv1.Catalog

// Read reads an index in YAML or JSON, compressed or not. If a large index turns out not to be in the usual layout,
// Read calls reopen to get the index again from its start.
func Read(body io.Reader, wanted []string, reopen func() (io.Reader, error)) (Charts, error) {
	index, err := decompress(body)
	if err != nil {
		return nil, err
	}
	replay := &replayBuffer{}
	charts, err := streamIndex(io.TeeReader(index, replay), wanted)
	if !errors.Is(err, errUnusualLayout) {
		return charts, err
	}
	if !replay.overflowed {
		return parseWhole(io.MultiReader(&replay.content, index), wanted)
	}
	body, err = reopen()
	if err != nil {
		return nil, err
	}
	index, err = decompress(body)
	if err != nil {
		return nil, err
	}
	return parseWhole(index, wanted)
}

// streamIndex streams an index as JSON or as YAML, depending on its first character.
func streamIndex(index io.Reader, wanted []string) (Charts, error) {
	stream := bufio.NewReaderSize(index, readBufferBytes)
	first, err := firstByte(stream)
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%w: the reply is empty", errNotIndex)
	case err != nil:
		return nil, err
	case first == '<':
		return nil, fmt.Errorf("%w: the reply is an HTML page, perhaps one that asks to sign in", errNotIndex)
	case first == '{':
		return streamJSON(stream, wanted)
	default:
		return streamYAML(stream, wanted, defaultBatchBytes)
	}
}

// decompress returns the index's text, limited in size. It recognises gzip by the content, because some hosts store
// index.yaml compressed and do not say so.
func decompress(body io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(body)
	magic, err := buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.Equal(magic, gzipMagic) {
		return sizelimit.Reader(buffered, "the index", sizelimit.Index), nil
	}
	unzipped, err := gzip.NewReader(buffered)
	return sizelimit.Reader(unzipped, "the index", sizelimit.Index), err
}

// firstByte returns the first byte that is not white space, or ' ' if there is none near the start. It consumes
// only a byte order mark.
func firstByte(stream *bufio.Reader) (byte, error) {
	if mark, _ := stream.Peek(3); string(mark) == "\ufeff" {
		_, _ = stream.Discard(len(mark))
	}
	start, err := stream.Peek(512)
	start = bytes.TrimSpace(start)
	isReadable := err == nil || errors.Is(err, io.EOF)
	if isReadable && len(start) > 0 {
		return start[0], nil
	}
	return ' ', err
}

// replayBuffer keeps what is written to it. After more than maxReplayBytes, it discards everything.
type replayBuffer struct {
	content    bytes.Buffer
	overflowed bool
}

func (r *replayBuffer) Write(data []byte) (int, error) {
	if r.overflowed || r.content.Len()+len(data) > maxReplayBytes {
		r.overflowed = true
		r.content = bytes.Buffer{}
		return len(data), nil
	}
	return r.content.Write(data)
}
