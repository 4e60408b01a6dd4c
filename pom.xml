<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>dev.tenon</groupId>
  <artifactId>tenon-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>Runs TensorFlow models on the JVM</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>11</maven.compiler.release>
    <skipTests>false</skipTests>
    <tenon.root>${maven.multiModuleProjectDirectory}</tenon.root>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>dev.tenon</groupId>
        <artifactId>tenon</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.junit.jupiter</groupId>
        <artifactId>junit-jupiter</artifactId>
        <version>5.14.5</version>
        <scope>test</scope>
      </dependency>
      <!-- TensorFlow's own message classes, which read what Tenon writes. -->
      <dependency>
        <groupId>org.tensorflow</groupId>
        <artifactId>proto</artifactId>
        <version>1.15.0</version>
        <scope>test</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.16.0</version>
          <configuration>
            <compilerArgs>
              <!-- Linking the first invokedynamic concatenation would slow every start. -->
              <arg>-XDstringConcat=inline</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.6.1</version>
          <configuration>
            <argLine>
              -Xcheck:jni -XX:+IgnoreUnrecognizedVMOptions --enable-native-access=ALL-UNNAMED
              "-Djava.library.path=${tenon.root}/target/release"
            </argLine>
            <workingDirectory>${tenon.root}</workingDirectory>
            <systemPropertyVariables>
              <project.version>${project.version}</project.version>
            </systemPropertyVariables>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.5.1</version>
          <configuration>
            <archive>
              <manifestEntries>
                <Automatic-Module-Name>${module.name}</Automatic-Module-Name>
              </manifestEntries>
            </archive>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
      </plugins>
    </pluginManagement>

    <plugins>
      <!-- The root compiles its own copy of the demo, so that exec:java needs no module. -->
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>demo</id>
            <inherited>false</inherited>
            <goals><goal>compile</goal></goals>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/java/tenon/src/main/java</root>
                <root>${project.basedir}/java/tenon-cli/src/main/java</root>
              </compileSourceRoots>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.6.4</version>
        <inherited>false</inherited>
        <!-- Cargo's arguments are commandlineArgs, the one form that -Dexec.args does not replace. -->
        <executions>
          <execution>
            <id>cargo-build</id>
            <phase>compile</phase>
            <goals><goal>exec</goal></goals>
            <configuration>
              <executable>cargo</executable>
              <commandlineArgs>build --release --quiet --target-dir target</commandlineArgs>
            </configuration>
          </execution>
          <execution>
            <id>cargo-test</id>
            <phase>test</phase>
            <goals><goal>exec</goal></goals>
            <configuration>
              <skip>${skipTests}</skip>
              <executable>cargo</executable>
              <commandlineArgs>test --release --workspace --quiet --target-dir target</commandlineArgs>
            </configuration>
          </execution>
          <execution>
            <id>default-cli</id>
            <configuration>
              <mainClass>dev.tenon.cli.Demo</mainClass>
              <systemProperties>
                <systemProperty>
                  <key>java.library.path</key>
                  <value>${java.library.path}${path.separator}${project.build.directory}/release</value>
                </systemProperty>
              </systemProperties>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- A bare exec:java cannot resolve modules that are not installed, so the demo has none. -->
    <profile>
      <id>modules</id>
      <activation>
        <property><name>!exec.args</name></property>
      </activation>
      <modules>
        <module>java/tenon</module>
        <module>java/tenon-tf1</module>
        <module>java/tenon-cli</module>
        <module>java/gpu-check</module>
        <module>java/benchmarks</module>
      </modules>
    </profile>

    <!-- `mvn -Plint test-compile` checks; `mvn -Plint spotless:apply` formats. -->
    <profile>
      <id>lint</id>
      <build>
        <plugins>
          <plugin>
            <groupId>com.diffplug.spotless</groupId>
            <artifactId>spotless-maven-plugin</artifactId>
            <version>3.11.0</version>
            <configuration>
              <java>
                <googleJavaFormat><version>1.28.0</version></googleJavaFormat>
              </java>
            </configuration>
            <executions>
              <execution>
                <phase>validate</phase>
                <goals><goal>check</goal></goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <configuration>
              <fork>true</fork>
              <failOnWarning>true</failOnWarning>
              <!-- Classes that an earlier build left up to date have not been checked. -->
              <staleMillis>-2000000000</staleMillis>
              <annotationProcessorPaths>
                <path>
                  <groupId>com.google.errorprone</groupId>
                  <artifactId>error_prone_core</artifactId>
                  <version>2.42.0</version>
                </path>
              </annotationProcessorPaths>
              <compilerArgs combine.children="append">
                <arg>-Xlint:all</arg>
                <arg>-Xdoclint:all,-missing</arg>
                <arg>-Xplugin:ErrorProne</arg>
                <arg>-XDcompilePolicy=simple</arg>
                <arg>--should-stop=ifError=FLOW</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.api=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.file=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.main=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.model=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.parser=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.processing=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.tree=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.util=ALL-UNNAMED</arg>
                <arg>-J--add-opens=jdk.compiler/com.sun.tools.javac.code=ALL-UNNAMED</arg>
                <arg>-J--add-opens=jdk.compiler/com.sun.tools.javac.comp=ALL-UNNAMED</arg>
              </compilerArgs>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
