package dispatch

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// On disk each pair of charts has one file of verdicts, as a file for each would cost as much as a small render.
// It is a run of records: a length, a checksum, and a Verdicts.

const (
	headerSize = 8
	// maxFileSize starts a file afresh, since most of its verdicts are by then of values that have changed.
	maxFileSize = 16 << 20
)

func fileOf(key string) string {
	charts, _, _ := strings.Cut(key, ".")
	return charts
}

// load takes in the file that would have a key. A damaged one is dropped, as nothing could be read behind the damage.
func (f *Field) load(key string) {
	for content := f.disk.Get(fileOf(key)); len(content) > 0; {
		verdicts, rest := nextRecord(content)
		if verdicts == nil {
			_ = f.disk.Put(fileOf(key), nil) // or else it is dropped next time
			return
		}
		f.remember(verdicts)
		content = rest
	}
}

func nextRecord(content []byte) (_ *pawlv1.Verdicts, rest []byte) {
	if len(content) < headerSize || int(binary.BigEndian.Uint32(content)) > len(content)-headerSize {
		return nil, nil
	}
	end := headerSize + int(binary.BigEndian.Uint32(content))
	verdicts := &pawlv1.Verdicts{}
	if !bytes.Equal(content[:end], record(content[headerSize:end])) || proto.Unmarshal(content[headerSize:end], verdicts) != nil {
		return nil, nil
	}
	return verdicts, content[end:]
}

func record(encoded []byte) []byte {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), crc32.ChecksumIEEE(encoded))
	return append(header, encoded...)
}

// save takes those of one pair of charts. It leaves out the machine's faults.
func (f *Field) save(ctx context.Context, verdicts *pawlv1.Verdicts) {
	lasting := &pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{}}
	file := ""
	for key, verdict := range verdicts.GetByKey() {
		if verdict.GetError() == "" {
			lasting.ByKey[key] = verdict
			file = fileOf(key)
		}
	}
	encoded, err := proto.Marshal(lasting)
	if err == nil && file != "" {
		err = f.disk.Append(file, record(encoded), maxFileSize)
	}
	if err != nil {
		f.Log.WarnContext(ctx, "cannot cache a verdict", "error", err)
	}
}
