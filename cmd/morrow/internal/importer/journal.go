package importer

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// journalVersion goes up when an older program would misread a journal, or its digest.
const journalVersion = 1

// journal is how far an import has got. A cluster forgets a message once it is
// acked, and a request id after ten minutes, so this is kept on the caller's disk.
type journal struct {
	Version int `json:"version"`
	// Incarnation is the topic's. It is empty until there is a topic.
	Incarnation string `json:"incarnation"`
	// Cluster is empty if the token may not read the cluster's id.
	Cluster string `json:"cluster"`
	Source  string `json:"source"`
	Content string `json:"content"`
	Digest  string `json:"digest"`
	Replace bool   `json:"replace"`
	// Run opens the request ids, and names the journal's file.
	Run string `json:"run"`
	// Start is what delays count from, in every run.
	Start time.Time `json:"start"`
	Rows  int64     `json:"rows"`
	Done  int64     `json:"done"`
	// SentAt is set from before the batch after Done is first sent until its outcome is known.
	SentAt time.Time `json:"sentAt,omitzero"`
	// WasEmpty and LastID tell that batch's messages from older ones that look the same.
	WasEmpty bool   `json:"wasEmpty"`
	LastID   string `json:"lastId"`

	folder string
}

func (j *journal) path() string { return filepath.Join(j.folder, j.Run+".json") }

func (j *journal) unfinished() bool { return j.Done < j.Rows && (j.Done > 0 || !j.SentAt.IsZero()) }

// save returns once the journal would outlast a power cut.
func (j *journal) save() error {
	content, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(j.path(), content, 0o600, renameio.WithTempDir(j.folder)); err != nil {
		return stateError(err)
	}
	folder, err := os.Open(j.folder)
	if err != nil {
		return stateError(err)
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func readJournal(path string) (*journal, error) {
	j := &journal{folder: filepath.Dir(path)}
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, j) // it fills in the version even if another field has changed its type
	}
	if j.Version > journalVersion {
		return nil, &Conflict{fmt.Sprintf("%s was written by a newer morrow (version %d of the format, and this one reads %d): use that one", path, j.Version, journalVersion)}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the progress of an earlier import from %s: %w", path, err)
	}
	return j, nil
}

func stateError(err error) error {
	return fmt.Errorf("cannot keep the import's progress (--state-dir names another folder): %w", err)
}

func (i *Import) folder() string {
	return filepath.Join(i.StateDir, "imports", fmt.Sprintf("%.12x", sha256.Sum256([]byte(i.Topic))))
}

// lock keeps a second process from importing the same messages at the same time.
func (i *Import) lock(file *Checked) (*flock.Flock, error) {
	if err := os.MkdirAll(i.folder(), 0o700); err != nil {
		return nil, stateError(err)
	}
	lock := flock.New(filepath.Join(i.folder(), file.digest+".lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, stateError(err)
	} else if !locked {
		return nil, &Conflict{"another process is importing the same messages into this topic"}
	}
	return lock, nil
}

// findJournal returns the journal to go on with, which may be new, and those that it makes obsolete.
func (i *Import) findJournal(file *Checked) (found *journal, obsolete []*journal, err error) {
	entries, err := os.ReadDir(i.folder())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, nil, stateError(err)
	}
	var changed *journal
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		j, err := readJournal(filepath.Join(i.folder(), entry.Name()))
		if err != nil {
			return nil, nil, err
		}
		same := j.Digest == file.digest && j.Replace == i.Replace
		reread := j.Done > 0 && j.Content != "" && j.Content == i.Content && j.Digest != file.digest
		switch {
		case j.Cluster != i.Cluster && j.Cluster != "" && i.Cluster != "":
		case same && j.Done == 0 && j.SentAt.IsZero():
			obsolete = append(obsolete, j) // it stored nothing, so delays need not count from its start
		case !same && !reread && (j.Source != i.Source && j.Digest != file.digest || !j.unfinished()):
		case j.Incarnation != "" && j.Incarnation != i.Existing.GetIncarnation(), i.Existing == nil && !same:
			// With the topic, all that was imported is gone; unless it is on another cluster.
			if j.Cluster != "" && j.Cluster == i.Cluster {
				obsolete = append(obsolete, j)
			}
		case i.Again:
			obsolete = append(obsolete, j)
		case !same:
			changed = j
		case found == nil || j.Start.After(found.Start):
			found = j
		}
	}
	if found == nil && changed != nil {
		if !changed.unfinished() {
			return nil, nil, &Conflict{fmt.Sprintf("the %d rows of this file were imported into this topic already, with other flags for columns or times: "+
				"give --again to schedule them once more, which may double messages", changed.Rows)}
		}
		return nil, nil, &Conflict{fmt.Sprintf("an import of %s into this topic stopped after %d of %d rows, and its rows or flags have changed since: "+
			"finish it as it was, or give --again to start from the first row, which may double messages", changed.Source, changed.Done, changed.Rows)}
	}
	if found == nil {
		found = &journal{
			Version: journalVersion, Cluster: i.Cluster, Source: i.Source, Content: i.Content, Digest: file.digest, Replace: i.Replace,
			Run: rand.Text(), Start: i.Now(), Rows: file.Rows, WasEmpty: i.Existing.GetHeld() == 0, folder: i.folder(),
		}
	}
	found.Incarnation = i.Existing.GetIncarnation()
	return found, obsolete, nil
}
