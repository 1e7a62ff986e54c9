"""A token and a certificate for an agent."""
import secrets
import subprocess

from agent import settings


class Credentials:
    def __init__(self, folder, address="127.0.0.1"):
        folder.mkdir()
        self.address = address
        self.token_file, self.cert_file, self.key_file = folder / "token", folder / "tls.crt", folder / "tls.key"
        self.token_options = settings(http__token_file=self.token_file)
        self.options = self.token_options + settings(http__cert_file=self.cert_file, http__key_file=self.key_file)
        self.renew()

    def renew(self):
        self.token = secrets.token_hex(32)
        self.token_file.write_text(self.token + "\n")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=memfloor", "-addext", f"subjectAltName=IP:{self.address}",
                        "-keyout", self.key_file, "-out", self.cert_file], check=True, capture_output=True)
