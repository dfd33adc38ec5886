package storefiles

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const writeLogName = "writes.log"

// maxOutdatedLines is how many outdated lines the log may have before it is compacted.
const maxOutdatedLines = 10_000

// WriteLog implements bus.WriteLog with a file. Each line has the name of a stream or a subject, the sequence of an
// acknowledged write, and a checksum.
//
// A line is added after NATS has synced the write, and is not synced itself. So the log may lag behind the store,
// which only weakens the check, and is never ahead of it.
type WriteLog struct {
	mutex     sync.Mutex
	path      string
	file      *os.File
	size      int64
	lines     int
	sequences map[string]uint64
}

func formatLine(name string, sequence uint64) string {
	text := fmt.Sprintf("%s %d", name, sequence)
	return fmt.Sprintf("%s %08x\n", text, crc32.ChecksumIEEE([]byte(text)))
}

// parseWriteLog returns the highest sequence of each name. An incomplete last line comes from an interrupted write,
// and does not make the log invalid.
func parseWriteLog(content []byte) (sequences map[string]uint64, isValid bool) {
	sequences = map[string]uint64{}
	isValid = true
	for line := range strings.Lines(string(content)) {
		var name string
		var sequence uint64
		_, err := fmt.Sscan(line, &name, &sequence)
		if err == nil && line == formatLine(name, sequence) {
			sequences[name] = max(sequences[name], sequence)
		} else if strings.HasSuffix(line, "\n") {
			isValid = false
		}
	}
	return sequences, isValid
}

func openWriteLog(busDir string, sequences map[string]uint64) (*WriteLog, error) {
	log := &WriteLog{path: filepath.Join(busDir, writeLogName), sequences: sequences}
	return log, log.rewrite()
}

// rewrite replaces the file atomically, with one line for each name.
func (l *WriteLog) rewrite() error {
	var content strings.Builder
	for name, sequence := range l.sequences {
		content.WriteString(formatLine(name, sequence))
	}
	l.closeFile() // Windows does not replace a file that is open
	if err := replaceFile(l.path, content.String()); err != nil {
		return err
	}
	l.size = int64(content.Len())
	l.lines = len(l.sequences)
	var err error
	l.file, err = os.OpenFile(l.path, os.O_WRONLY, 0o600)
	return err
}

// Record implements bus.WriteLog. It ignores errors, because NATS writes to the same disk and reports them.
func (l *WriteLog) Record(name string, sequence uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.sequences == nil || sequence <= l.sequences[name] {
		return
	}
	l.sequences[name] = sequence
	if l.file == nil || l.lines > len(l.sequences)+maxOutdatedLines {
		_ = l.rewrite()
		return
	}
	// If the write fails, size does not advance, so the next line overwrites the partial line.
	written, err := l.file.WriteAt([]byte(formatLine(name, sequence)), l.size)
	if err == nil {
		l.size += int64(written)
		l.lines++
	}
}

// Forget implements bus.WriteLog.
func (l *WriteLog) Forget(subjects []string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.sequences == nil {
		return os.ErrClosed
	}
	if len(subjects) == 0 {
		return nil
	}
	for _, subject := range subjects {
		delete(l.sequences, subject)
	}
	return l.rewrite()
}

// Close closes the log. Later writes are not recorded.
func (l *WriteLog) Close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.closeFile()
	l.sequences = nil
}

func (l *WriteLog) closeFile() {
	if l.file != nil {
		_ = l.file.Close() // a line that is lost only weakens the check
		l.file = nil
	}
}
