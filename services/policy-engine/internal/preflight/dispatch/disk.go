package dispatch

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// On disk, each pair of charts has one file of verdicts, because a file for each verdict would cost as much as a
// small render. A file is a sequence of records. A record is a length, a checksum, and an encoded pawlv1.Verdicts.

const (
	headerSize = 8
	// maxFileSize is the size at which a file is started afresh. By then most of its verdicts are for old values.
	maxFileSize = 16 << 20
)

// fileForKey returns the name of the file that holds a key's verdict.
func fileForKey(key string) string {
	charts, _, _ := strings.Cut(key, ".")
	return charts
}

// loadFile adds the verdicts of a file to memory. It empties a damaged file, because records that were appended
// after the damage could not be read.
func (c *verdictCache) loadFile(file string) {
	content := c.disk.Get(file)
	for len(content) > 0 {
		verdicts, rest := decodeRecord(content)
		if verdicts == nil {
			_ = c.disk.Put(file, nil) // if this fails, the next load empties the file
			return
		}
		c.add(verdicts)
		content = rest
	}
}

// save appends verdicts, which must all be for one pair of charts, to their file. It leaves out the verdicts that are
// errors, as those say nothing about the charts.
func (c *verdictCache) save(verdicts *pawlv1.Verdicts) error {
	lasting := &pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{}}
	file := ""
	for key, verdict := range verdicts.GetByKey() {
		if verdict.GetError() == "" {
			lasting.ByKey[key] = verdict
			file = fileForKey(key)
		}
	}
	if file == "" {
		return nil
	}
	payload, err := proto.Marshal(lasting)
	if err != nil {
		return err
	}
	return c.disk.Append(file, encodeRecord(payload), maxFileSize)
}

// decodeRecord returns the verdicts of the first record, and the bytes after that record. It returns nil verdicts if
// the record is damaged.
func decodeRecord(content []byte) (_ *pawlv1.Verdicts, rest []byte) {
	if len(content) < headerSize {
		return nil, nil
	}
	length := int(binary.BigEndian.Uint32(content))
	if length > len(content)-headerSize {
		return nil, nil
	}
	end := headerSize + length
	payload := content[headerSize:end]
	if !bytes.Equal(content[:end], encodeRecord(payload)) {
		return nil, nil
	}
	verdicts := &pawlv1.Verdicts{}
	if err := proto.Unmarshal(payload, verdicts); err != nil {
		return nil, nil
	}
	return verdicts, content[end:]
}

func encodeRecord(payload []byte) []byte {
	record := binary.BigEndian.AppendUint32(nil, uint32(len(payload)))
	record = binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(payload))
	return append(record, payload...)
}
