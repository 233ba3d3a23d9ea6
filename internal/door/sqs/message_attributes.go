package sqs

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/refusal"
)

const (
	maxMessageAttributes  = 10
	maxAttributeNameBytes = 256
	// typePrefix and an attribute's name make the property with its type, unless that is String.
	typePrefix = ownPrefix + "type:"
)

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

type messageAttributes map[string]attributeValue

type attributeValue struct {
	DataType    string
	StringValue text   `json:",omitempty"`
	BinaryValue []byte `json:",omitempty"`

	// The model reserves these.
	StringListValues []string `json:",omitempty"`
	BinaryListValues [][]byte `json:",omitempty"`
}

// baseType is the type without the caller's own label, as in Binary.png.
func (v attributeValue) baseType() string {
	base, _, _ := strings.Cut(v.DataType, ".")
	return base
}

func (a messageAttributes) size() (size int) {
	for name, v := range a {
		size += len(name) + len(v.DataType) + len(v.StringValue) + len(v.BinaryValue)
	}
	return size
}

func (a messageAttributes) check() error {
	if len(a) > maxMessageAttributes {
		return invalidParameter.with("the message has %d attributes, and the limit is %d", len(a), maxMessageAttributes)
	}
	for name, v := range a {
		if flaw := v.flaw(name); flaw != "" {
			return invalidParameter.with("the message attribute %s %s", refusal.Quote(name), flaw)
		}
	}
	return nil
}

func (v attributeValue) flaw(name string) string {
	base, lower := v.baseType(), strings.ToLower(name)
	switch {
	case !isWord(name, maxAttributeNameBytes, "-_.") || strings.Contains("."+name+".", ".."):
		return "needs a name of up to 256 ASCII letters, digits, hyphens and underscores, with single periods between them"
	case strings.HasPrefix(lower, "aws.") || strings.HasPrefix(lower, "amazon."):
		return "has a prefix that SQS reserves"
	case base != "String" && base != "Number" && base != "Binary" || len(v.DataType) > maxAttributeNameBytes || !text(v.DataType).allowed():
		return "needs a DataType of String, Number or Binary, which a period and a short label may follow"
	case len(v.StringListValues)+len(v.BinaryListValues) > 0:
		return "has a list, which is not served"
	case base == "Binary" && (len(v.BinaryValue) == 0 || len(v.StringValue) > 0):
		return "needs a BinaryValue, and no other"
	case base != "Binary" && (len(v.StringValue) == 0 || len(v.BinaryValue) > 0):
		return "needs a StringValue, and no other"
	case base == "Number" && !decimal.Match(v.StringValue):
		return "is not a number"
	case !v.StringValue.allowed():
		return "may have only the characters that XML allows"
	}
	return ""
}

func (a messageAttributes) asProperties(keep func(name, value string)) {
	for name, v := range a {
		keep(name, string(v.StringValue)+base64.StdEncoding.EncodeToString(v.BinaryValue))
		if v.DataType != "String" {
			keep(typePrefix+name, v.DataType)
		}
	}
}

// attributeOf undoes asProperties. A native producer can write any type, so one that does not fit makes a String.
func attributeOf(properties map[string]string, name string) attributeValue {
	v := attributeValue{DataType: properties[typePrefix+name], StringValue: text(properties[name])}
	switch v.baseType() {
	case "String", "Number":
		return v
	case "Binary":
		if content, err := base64.StdEncoding.DecodeString(properties[name]); err == nil {
			return attributeValue{DataType: v.DataType, BinaryValue: content}
		}
	}
	v.DataType = "String"
	return v
}

// checksum is the MD5 of each attribute's name, type, kind of value and value, by name. It is empty for none.
func (a messageAttributes) checksum() string {
	if len(a) == 0 {
		return ""
	}
	var encoded []byte
	add := func(part []byte) {
		encoded = append(binary.BigEndian.AppendUint32(encoded, uint32(len(part))), part...)
	}
	for _, name := range slices.Sorted(maps.Keys(a)) {
		v := a[name]
		kind, value := byte(1), []byte(v.StringValue)
		if v.baseType() == "Binary" {
			kind, value = 2, v.BinaryValue
		}
		add([]byte(name))
		add([]byte(v.DataType))
		encoded = append(encoded, kind)
		add(value)
	}
	return checksum(encoded)
}

func checksum(data []byte) string {
	digest := md5.Sum(data)
	return hex.EncodeToString(digest[:])
}
