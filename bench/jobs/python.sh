#!/bin/sh
# Starts Python and imports much of its library, three times.
for _ in 1 2 3; do
	python3 -c 'import argparse, asyncio, concurrent.futures, dataclasses, decimal, email.message
import http.client, json, logging, multiprocessing, sqlite3, subprocess, tarfile, unittest
import urllib.request, xml.dom.minidom, zipfile'
done
