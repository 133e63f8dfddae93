#!/bin/sh
# embed.sh FOLDER FILE...: prints an initializer of struct asset for each file in FOLDER.
set -eu
cd "$1"
shift
for file; do
    case $file in
    *.html) type='text/html; charset=utf-8' ;;
    *.css) type='text/css; charset=utf-8' ;;
    *.js) type='text/javascript; charset=utf-8' ;;
    *.svg) type='image/svg+xml' ;;
    *) echo "embed.sh: no content type is known for $file" >&2 && exit 1 ;;
    esac
    size=$(wc -c <"$file")
    echo "{\"${file##*/}\", \"$type\", (const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo "}, $size},"
done
