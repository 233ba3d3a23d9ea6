package teststore

import (
	"bytes"
	"crypto/rand"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// fake is as much of S3 as Morrow uses, for one bucket. It checks no signature.
type fake struct {
	mu      sync.Mutex
	objects map[string]object
	uploads map[string]*upload
}

type object struct {
	content  []byte
	modified time.Time
}

type upload struct {
	key   string
	parts map[int][]byte
}

// result has the fields of every answer in XML.
type result struct {
	Code                  string `xml:",omitempty"`
	UploadID              string `xml:"UploadId,omitempty"`
	IsTruncated           bool
	NextContinuationToken string `xml:",omitempty"`
	Contents, Upload      []entry
}

type entry struct {
	Key          string
	Size         int
	LastModified time.Time
	UploadID     string `xml:"UploadId,omitempty"`
}

func newFake() *fake { return &fake{objects: map[string]object{}, uploads: map[string]*upload{}} }

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	key := strings.TrimPrefix(r.URL.Path, "/"+bucketName+"/")
	f.mu.Lock()
	found, exists := f.objects[key]
	answer := f.carryOut(r, key, body)
	f.mu.Unlock()
	w.Header().Set("ETag", `"0"`)
	if kind := Kind(r); kind == http.MethodGet || kind == http.MethodHead {
		if exists {
			http.ServeContent(w, r, "", found.modified, bytes.NewReader(found.content))
			return
		}
		answer.Code = "NoSuchKey"
	}
	root := "Result"
	if answer.Code != "" {
		root = "Error"
		w.WriteHeader(http.StatusNotFound)
	}
	_ = xml.NewEncoder(w).EncodeElement(answer, xml.StartElement{Name: xml.Name{Local: root}})
}

// carryOut does all but read an object.
func (f *fake) carryOut(r *http.Request, key string, body []byte) (answer result) {
	query, kind := r.URL.Query(), Kind(r)
	id := query.Get("uploadId")
	switch u := f.uploads[id]; {
	case kind == "LIST" && query.Has("uploads"):
		for id, u := range f.uploads {
			if strings.HasPrefix(u.key, query.Get("prefix")) {
				answer.Upload = append(answer.Upload, entry{Key: u.key, UploadID: id})
			}
		}
	case kind == "LIST":
		most, _ := strconv.Atoi(query.Get("max-keys"))
		return f.list(query.Get("prefix"), query.Get("continuation-token"), most)
	case query.Has("uploads"):
		answer.UploadID = rand.Text()
		f.uploads[answer.UploadID] = &upload{key, map[int][]byte{}}
	case id != "" && u == nil:
		answer.Code = "NoSuchUpload"
	case id != "" && kind == http.MethodPut:
		number, _ := strconv.Atoi(query.Get("partNumber"))
		u.parts[number] = body
	case id != "":
		if delete(f.uploads, id); kind == http.MethodPost {
			var content []byte
			for _, number := range slices.Sorted(maps.Keys(u.parts)) {
				content = append(content, u.parts[number]...)
			}
			f.objects[key] = object{content, time.Now().UTC()}
		}
	case kind == http.MethodPut:
		f.objects[key] = object{body, time.Now().UTC()}
	case kind == http.MethodDelete:
		delete(f.objects, key)
	}
	return answer
}

func (f *fake) list(prefix, after string, most int) (page result) {
	for _, key := range slices.Sorted(maps.Keys(f.objects)) {
		if key <= after || !strings.HasPrefix(key, prefix) {
			continue
		}
		if most > 0 && len(page.Contents) == most {
			page.IsTruncated, page.NextContinuationToken = true, page.Contents[most-1].Key
			break
		}
		page.Contents = append(page.Contents, entry{Key: key, Size: len(f.objects[key].content), LastModified: f.objects[key].modified})
	}
	return page
}
