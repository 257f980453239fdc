import static java.nio.charset.StandardCharsets.UTF_8;

import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs a Debezium engine for each properties file, and sends its events as Kafka Connect would. */
public class Capture {
    public static void main(String[] arguments) throws Exception {
        var text = new StringSerializer();
        var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", arguments[0]), text, text);
        for (int index = 1; index < arguments.length; index++) {
            var properties = new Properties();
            properties.load(new FileReader(arguments[index]));
            var engine = DebeziumEngine.create(Json.class, Json.class, Json.class).using(properties);
            engine.notifying(event -> {
                var record = new ProducerRecord<>(event.destination(), event.key(), event.value());
                for (var header : event.<String>headers()) {
                    record.headers().add(header.getKey(), header.getValue().getBytes(UTF_8));
                }
                producer.send(record);
            });
            engine.using((success, message, error) -> {
                System.err.println(message + ": " + error);
                Runtime.getRuntime().halt(1);
            });
            new Thread(engine.build()).start();
        }
    }
}
