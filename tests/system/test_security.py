from deploy.local.process import wait_for
from tests.system.farms import SERVICES, reading, send


def test_services_work_over_tls_and_sasl_and_log_no_password(stack, secure, tmp_path):
    port, (certificate, _, username, password) = secure
    (tmp_path / "password").write_text(password)
    stack.environment |= {
        "SMC_KAFKA_BROKERS": f"127.0.0.1:{port}",
        "SMC_KAFKA_CA": str(certificate),
        "SMC_KAFKA_USERNAME": username,
        "SMC_KAFKA_PASSWORD_FILE": str(tmp_path / "password"),
        "SMC_LOG_LEVEL": "debug",
    }
    stack.service("ingest", kafka_mechanism="plain")
    wrong = stack.service("ingest-2", kafka_password_file="", kafka_password="gue55ed").start()
    untrusting = stack.service("ingest-3", kafka_ca="").start()
    stack.start(*SERVICES)
    send(stack, [reading(0)])
    wait_for(lambda: stack.count("readings") == 1)

    wait_for(lambda: "SASL settings" in wrong.log.read_text())
    wait_for(lambda: "CERTIFICATE_VERIFY_FAILED" in untrusting.log.read_text())
    for service in (wrong, untrusting):
        assert not service.ready()
        assert service.stop() == 0
    logs = "".join(service.log.read_text() for service in stack.services.values())
    assert password not in logs
    assert "gue55ed" not in logs
