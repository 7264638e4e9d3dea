import java.security.SecureRandom;
import org.bouncycastle.crypto.AsymmetricCipherKeyPair;
import org.bouncycastle.crypto.KeyGenerationParameters;
import org.bouncycastle.pqc.crypto.ExchangePair;
import org.bouncycastle.pqc.crypto.newhope.NHAgreement;
import org.bouncycastle.pqc.crypto.newhope.NHExchangePairGenerator;
import org.bouncycastle.pqc.crypto.newhope.NHKeyPairGenerator;
import org.bouncycastle.pqc.crypto.newhope.NHPublicKeyParameters;

/** Offers, then accepts, on standard input and output, and sends its key after each. */
public class BouncyCastlePeer {
    private static final SecureRandom RANDOM = new SecureRandom();

    private static void send(byte[] bytes) throws Exception {
        System.out.write(bytes);
        System.out.flush();
    }

    private static NHPublicKeyParameters receive(int length) throws Exception {
        return new NHPublicKeyParameters(System.in.readNBytes(length));
    }

    private static void offer() throws Exception {
        NHKeyPairGenerator generator = new NHKeyPairGenerator();
        generator.init(new KeyGenerationParameters(RANDOM, 1024));
        AsymmetricCipherKeyPair pair = generator.generateKeyPair();
        send(((NHPublicKeyParameters) pair.getPublic()).getPubData());

        NHAgreement agreement = new NHAgreement();
        agreement.init(pair.getPrivate());
        send(agreement.calculateAgreement(receive(2048)));
    }

    private static void accept() throws Exception {
        ExchangePair pair = new NHExchangePairGenerator(RANDOM).generateExchange(receive(1824));
        send(((NHPublicKeyParameters) pair.getPublicKey()).getPubData());
        send(pair.getSharedValue());
    }

    public static void main(String[] args) throws Exception {
        for (int round = Integer.parseInt(args[0]); round > 0; round--) {
            offer();
            accept();
        }
    }
}
