package bare

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // the format has it
	"encoding/binary"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/storage/memory"
)

const worthDeflating = 2 << 10

// packOf writes a pack with no deltas. go-git's encoder has one level of compression, at
// which setting up for each small object takes most of the time of a push.
func packOf(objects *memory.Storage) (*bytes.Buffer, error) {
	pack := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(objects.Objects))))
	// The levels are valid.
	stored, _ := zlib.NewWriterLevel(pack, zlib.NoCompression)
	deflated, _ := zlib.NewWriterLevel(pack, zlib.BestSpeed)
	for _, object := range objects.Objects {
		// The type and four bits of the size, then the rest of it as a varint.
		header := []byte{byte(object.Type())<<4 | byte(object.Size()&0xf)}
		if rest := object.Size() >> 4; rest > 0 {
			header = binary.AppendUvarint([]byte{header[0] | 0x80}, uint64(rest))
		}
		pack.Write(header)
		content, err := object.Reader()
		if err != nil {
			return nil, err
		}
		compressed := deflated
		if object.Size() < worthDeflating {
			compressed = stored
		}
		compressed.Reset(pack)
		_, err = io.Copy(compressed, content)
		err = errors.Join(err, compressed.Close())
		if err != nil {
			return nil, err
		}
	}
	sum := sha1.Sum(pack.Bytes()) //nolint:gosec // likewise
	pack.Write(sum[:])
	return pack, nil
}
