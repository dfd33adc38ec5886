package storefiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/bus"
)

// problem is one thing that is wrong with the store's files.
type problem struct {
	description string
	// isLoss is true if records are lost, so that the whole store is replaced. Otherwise its records are kept.
	isLoss bool
	// rebuilt lists files and folders, by their path in bus/, that NATS or Pawl makes anew once they are gone.
	rebuilt []string
}

// inspection reads a bus/ directory, and changes nothing.
type inspection struct {
	dir string
	// acknowledged is the content of the write log. hasWriteLog is false in a store of an earlier Pawl.
	acknowledged map[string]uint64
	hasWriteLog  bool
	problems     []problem
	// err is the first failure to read a file.
	err error
}

// contents sums up the sound records of a stream.
type contents struct {
	first, last     uint64
	messages, bytes uint64
	// latest has the last sequence of each subject.
	latest map[string]uint64
}

func (c *contents) add(next record) {
	c.last = max(c.last, next.sequence)
	if next.isTombstone {
		return
	}
	if c.messages == 0 {
		c.first = next.sequence
	}
	c.messages++
	c.bytes += uint64(next.size)
	c.latest[next.subject] = next.sequence
}

// inspect checks the store in dir. hadStore says that a store was once complete there.
func inspect(dir string, hadStore bool) (*inspection, error) {
	in := &inspection{dir: dir}
	log := in.read(writeLogName)
	var isSound bool
	in.acknowledged, isSound = parseWriteLog(log)
	in.hasWriteLog = len(in.acknowledged) > 0
	if !isSound {
		in.note(writeLogName+" is corrupt", writeLogName)
	}
	state := in.readStream(bus.StateStream)
	blobs := in.readStream(bus.BlobStream)
	events := in.readStream(bus.EventStream)
	if state.latest[bus.StoreSubject] == 0 {
		// The store's record is the first that is ever written, so without any there is nothing to lose.
		if hadStore || in.hasWriteLog || state.last+blobs.last+events.last > 0 {
			in.lose("the records of %s are missing", bus.StateStream)
		}
		return in, in.err
	}
	in.checkStream(bus.StateStream, state)
	in.checkStream(bus.BlobStream, blobs)
	in.checkStream(bus.EventStream, events)
	in.checkState(state)
	in.checkEvents(events)
	return in, in.err
}

func (in *inspection) lose(format string, args ...any) {
	in.problems = append(in.problems, problem{description: fmt.Sprintf(format, args...), isLoss: true})
}

func (in *inspection) note(description string, rebuilt ...string) {
	in.problems = append(in.problems, problem{description: description, rebuilt: rebuilt})
}

// read returns nil for a file that is missing.
func (in *inspection) read(path ...string) []byte {
	content, err := os.ReadFile(filepath.Join(in.dir, filepath.Join(path...)))
	in.noteError(err)
	return content
}

// list returns nil for a folder that is missing.
func (in *inspection) list(path ...string) []fs.DirEntry {
	entries, err := os.ReadDir(filepath.Join(in.dir, filepath.Join(path...)))
	in.noteError(err)
	return entries
}

func (in *inspection) noteError(err error) {
	if in.err == nil && !errors.Is(err, fs.ErrNotExist) {
		in.err = err
	}
}

func streamDir(stream string) string { return filepath.Join(natsDir, "$G", "streams", stream) }

// readStream checks each record of each block.
func (in *inspection) readStream(stream string) contents {
	var blocks []int
	for _, entry := range in.list(streamDir(stream), "msgs") {
		name, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		number, err := strconv.Atoi(name)
		if isBlock && err == nil {
			blocks = append(blocks, number)
		}
	}
	slices.Sort(blocks)
	found := contents{latest: map[string]uint64{}}
	for i, number := range blocks {
		file := fmt.Sprintf("%d.blk", number)
		records, end := readBlock(fmt.Sprintf("%s-%d", stream, number), in.read(streamDir(stream), "msgs", file))
		for _, next := range records {
			found.add(next)
		}
		switch {
		case end == endsInBadRecord && i == len(blocks)-1:
			// If that record was acknowledged, the write log shows the loss.
			in.note(fmt.Sprintf("the last record in %s of %s is corrupt", file, stream))
		case end == endsCorrupt || end == endsInBadRecord:
			in.lose("a record in %s of %s is corrupt", file, stream)
		case end == endsTorn && i < len(blocks)-1:
			in.lose("%s of %s is cut short", file, stream)
		case end == endsTorn && stream == bus.StateStream && !in.hasWriteLog:
			// Only the write log tells a write that was never acknowledged from a file that was cut.
			in.note(fmt.Sprintf("%s of %s may be cut short", file, stream))
		}
	}
	return found
}

// checkStream compares a stream's records with the write log, and checks the files beside them.
func (in *inspection) checkStream(stream string, found contents) {
	dir := streamDir(stream)
	if in.list(dir) == nil {
		in.lose("%s is missing", stream)
		return
	}
	index := filepath.Join(dir, "msgs", "index.db")
	content := in.read(index)
	indexed, isSound := readIndex(stream, content)
	if !isSound && !isIndexTorn(content) {
		in.note("index.db of "+stream+" is corrupt", index)
	}
	written := max(in.acknowledged[stream], indexed)
	if found.last < written {
		in.lose("%s ends at record %d of %d", stream, found.last, written)
	}
	if !in.hasSoundMetadata(stream, dir) {
		in.note("the metadata of "+stream+" is missing or corrupt",
			filepath.Join(dir, "meta.inf"), filepath.Join(dir, "meta.sum"))
	}
	for _, entry := range in.list(dir, "obs") {
		in.checkConsumer(stream, entry.Name(), found.last)
	}
}

func (in *inspection) hasSoundMetadata(name, dir string) bool {
	return isMetadataSound(name, in.read(dir, "meta.inf"), in.read(dir, "meta.sum"))
}

// checkConsumer checks a destination's place among the events.
func (in *inspection) checkConsumer(stream, name string, last uint64) {
	dir := filepath.Join(streamDir(stream), "obs", name)
	state := in.read(dir, "o.dat")
	if len(state) == 0 && in.read(dir, "meta.sum") == nil {
		return // it was still being created
	}
	if !in.hasSoundMetadata(stream+"/"+name, dir) || len(state) > 0 && !isConsumerStateSound(state, last) {
		in.note(fmt.Sprintf("the consumer %s of %s is corrupt", name, stream), dir)
	}
}

// checkState looks for each acknowledged write of the state.
func (in *inspection) checkState(state contents) {
	var last uint64
	var missing int
	for subject, sequence := range in.acknowledged {
		if !strings.HasPrefix(subject, bus.StateSubject("")) {
			continue
		}
		last = max(last, sequence)
		if state.latest[subject] < sequence {
			missing++
		}
	}
	switch {
	case state.last < last:
		in.lose("%s ends at record %d of %d", bus.StateStream, state.last, last)
	case state.latest[bus.ControlsSubject] < in.acknowledged[bus.ControlsSubject]:
		in.lose("the latest suspensions and approvals are missing from %s", bus.StateStream)
	case missing > 0:
		in.note(fmt.Sprintf("%s lacks %d of its records", bus.StateStream, missing))
	}
}

// checkEvents relies on events being numbered without gaps, and dropped only at the stream's limits.
func (in *inspection) checkEvents(events contents) {
	if events.messages == 0 {
		return
	}
	hasGap := events.messages != events.last-events.first+1
	if hasGap || events.first > 1 && !bus.MayHaveDroppedEvents(events.messages, events.bytes) {
		in.lose("%s lacks some of its older records", bus.EventStream)
	}
}
