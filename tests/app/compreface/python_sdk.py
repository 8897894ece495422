"""Run in the SDK's own environment, in a folder of photos: PORT and the three keys as arguments."""

import json
import sys

from compreface import CompreFace

port, recognition_key, detection_key, verification_key = sys.argv[1:]
server = CompreFace("http://127.0.0.1", port, {"det_prob_threshold": 0.8})
recognition = server.init_face_recognition(recognition_key)
faces, subjects = recognition.get_face_collection(), recognition.get_subjects()

added = faces.add("employee-1.jpg", "first")
subjects.update("first", "ann")
results = {
    "listed": faces.list(),
    "subjects": subjects.list(),
    "known": recognition.recognize("employee-3.jpg", {"limit": 0, "status": True}),
    "stranger": recognition.recognize("visitor.jpg"),
    "same": faces.verify("employee-3.jpg", added["image_id"]),
    "pair": server.init_face_verification(verification_key).verify("employee-1.jpg", "visitor.jpg"),
    "detected": server.init_face_detection(detection_key).detect("visitor.jpg"),
    "accidental wipe": subjects.delete(""),
    "deleted": faces.delete(added["image_id"]),
    "removed": subjects.delete("ann"),
}
print(json.dumps({"added": added, **results}))
